#include "lib/broker/broker_keys.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/broker/key_values.h"
#include "lib/broker/upstream_url.h"

#define MOST_RUNS 10000
#define MOST_REQUESTS 1000000000

static const struct known_api {
    const char *name, *url;
    const char *key_header; // NULL for a bearer token
} apis[] = {
    {.name = "anthropic", .url = "https://api.anthropic.com", .key_header = "x-api-key"},
    {.name = "openai", .url = "https://api.openai.com"},
    {.name = "gemini",
     .url = "https://generativelanguage.googleapis.com",
     .key_header = "x-goog-api-key"},
};

static const struct known_api *find_api(const char *name) {
    for (size_t i = 0; i < COUNT(apis); i++)
        if (strcasecmp(apis[i].name, name) == 0)
            return &apis[i];
    return NULL;
}

static bool take_api(char **api, const struct conf_line *line, struct error *error) {
    const struct known_api *known = find_api(line->value);
    if (*api)
        return key_refuse_twice(line, error);
    if (!known)
        return conf_refuse(error, "this api is not known; write anthropic, openai or gemini");
    *api = text_copy(known->name);
    return true;
}

static bool take_url(char **url, const struct conf_line *line, struct error *error) {
    if (*url)
        return key_refuse_twice(line, error);
    *url = upstream_url_parse(line->value, error);
    return *url != NULL;
}

static bool take_budget(struct budget *budget, const struct conf_line *line, struct error *error) {
    if (line->words.count == 0)
        return conf_refuse(error, "%s is empty; write one such as $20/day, or unlimited",
                           line->key);
    return budget_add_words(budget, line->words.items, error);
}

static bool take_provider_tools(unsigned *tools, const struct conf_line *line,
                                struct error *error) {
    for (size_t i = 0; i < line->words.count; i++) {
        unsigned tool = provider_tool_by_name(line->words.items[i]);
        if (tool == 0)
            return conf_refuse(error,
                               "'%.40s' does not belong in provider_tools; give web_search, "
                               "web_fetch, urls, mcp, code or other",
                               line->words.items[i]);
        *tools |= tool;
    }
    return true;
}

bool broker_keys_take_top(struct broker_config *config, const struct conf_line *line,
                          struct error *error) {
    if (text_is(line->key, "max_runs"))
        return key_take_number(&config->max_runs, 1, MOST_RUNS, line, error);
    return key_refuse_unknown(line, "above the first section", error);
}

bool broker_keys_take_upstream(struct upstream *upstream, const struct conf_line *line,
                               struct error *error) {
    if (text_is(line->key, "api"))
        return take_api(&upstream->api, line, error);
    if (text_is(line->key, "url"))
        return take_url(&upstream->url, line, error);
    if (text_is(line->key, "url_owner"))
        return conf_take_once(&upstream->url_owner, line, error);
    if (text_is(line->key, "key_file"))
        return key_take_path(&upstream->key_file, line, error);
    if (text_is(line->key, "ca_file"))
        return key_take_path(&upstream->ca_file, line, error);
    if (text_is(line->key, "auth"))
        return auth_take(&upstream->auth, line, error);
    if (text_is(line->key, "header"))
        return auth_take_header(&upstream->headers, line, error);
    if (text_is(line->key, "members"))
        return key_take_accounts(&upstream->members, line, error);
    if (text_is(line->key, "managers"))
        return key_take_accounts(&upstream->managers, line, error);
    if (text_is(line->key, "budget"))
        return take_budget(&upstream->budget, line, error);
    if (text_is(line->key, "total_budget"))
        return take_budget(&upstream->total_budget, line, error);
    if (text_is(line->key, "max_requests"))
        return key_take_number(&upstream->max_requests, 1, MOST_REQUESTS, line, error);
    if (text_is(line->key, "provider_tools"))
        return take_provider_tools(&upstream->provider_tools, line, error);
    return key_refuse_unknown(line, "in an upstream", error);
}

static struct auth usual_auth(const struct known_api *api) {
    if (!api->key_header)
        return (struct auth){.scheme = AUTH_BEARER};
    return (struct auth){.scheme = AUTH_HEADER, .name = text_copy(api->key_header)};
}

bool broker_keys_finish_upstream(struct upstream *upstream, struct error *error) {
    const struct known_api *api = upstream->api ? find_api(upstream->api) : NULL;
    if (!api)
        return conf_refuse(error, "this upstream has no api; set anthropic, openai or gemini");
    if (!upstream->url)
        upstream->url = text_copy(api->url);
    if (upstream->max_requests == 0)
        upstream->max_requests = BROKER_DEFAULT_MAX_REQUESTS;
    if (upstream->auth.scheme == AUTH_UNSET)
        upstream->auth = usual_auth(api);
    return auth_check_headers(&upstream->auth, &upstream->headers, error);
}
