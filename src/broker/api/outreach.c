#include "broker/api/outreach.h"

#include "broker/api/fields.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <fnmatch.h>

// Gateways take one API's fields in another's requests, so these count in all.
static const struct known_tool switches[] = {
    {"mcp_servers", PROVIDER_MCP},
    {"search_parameters", PROVIDER_WEB_SEARCH},
    {"web_search_options", PROVIDER_WEB_SEARCH},
    {"plugins", PROVIDER_OTHER},
};

static bool is_set(const json_t *value) {
    bool is_empty_array = json_is_array(value) && json_array_size(value) == 0;
    return !json_is_null(value) && !json_is_false(value) && !is_empty_array;
}

static bool starts(const json_t *value, const char *prefix) {
    const char *text = json_string_value(value);
    return text && strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static unsigned needs_of_kind(const struct api *api, const char *kind) {
    for (const struct known_tool *tool = api->known_tools; kind && tool->name; tool++)
        if (fnmatch(tool->name, kind, 0) == 0 || fields_are_same(tool->name, kind))
            return tool->needs;
    return PROVIDER_OTHER;
}

// For one tool, or a list of them. One with no type is the client's own.
static unsigned needs_of_tools(const struct api *api, json_t *tools) {
    unsigned needs = json_is_string(tools) ? needs_of_kind(api, json_string_value(tools)) : 0;
    const char *name;
    json_t *value;
    for (size_t i = 0; i < json_array_size(tools); i++)
        needs |= needs_of_tools(api, json_array_get(tools, i));
    json_object_foreach(tools, name, value) {
        if (json_is_null(value))
            continue;
        if (api->names_tools_by_field)
            needs |= needs_of_kind(api, name);
        else if (fields_are_same(name, "type"))
            needs |= needs_of_kind(api, json_string_value(value));
    }
    return needs;
}

// For a URL, or an object that has one.
static bool is_remote(json_t *value) {
    const char *name;
    json_t *inner;
    if (json_is_string(value))
        return !starts(value, "data:");
    json_object_foreach(value, name, inner) {
        if (fields_are_same(name, "url") && is_remote(inner))
            return true;
    }
    return false;
}

// A plain "url" elsewhere is a citation or a search's result, and nothing is fetched for it.
static bool has_input_url(const char *name, json_t *value) {
    static const char *const fields[] = {"image_url", "file_url", "audio_url", "video_url",
                                         "file_uri"};
    for (size_t i = 0; i < COUNT(fields); i++)
        if (fields_are_same(name, fields[i]))
            return is_remote(value);
    if (fields_are_same(name, "source"))
        return json_is_object(value) && is_remote(value);
    // It should be base64, which has no colon, but some gateways take a URL.
    const char *data = fields_are_same(name, "file_data") ? json_string_value(value) : NULL;
    return data && is_remote(value) && strchr(data, ':');
}

static unsigned needs_of_field(const struct api *api, const char *name, json_t *value) {
    if (!is_set(value))
        return 0;
    if (fields_are_same(name, "tools") || fields_are_same(name, "definition"))
        return needs_of_tools(api, value);
    for (size_t i = 0; i < COUNT(switches); i++)
        if (fields_are_same(name, switches[i].name))
            return switches[i].needs;
    // Without this, the containers in which providers run code have no network.
    if (fields_are_same(name, "network_policy")) {
        bool is_off =
            json_object_size(value) == 1 && text_is(answer_text(value, "type"), "disabled");
        return is_off ? 0 : PROVIDER_CODE;
    }
    return has_input_url(name, value) ? PROVIDER_URLS : 0;
}

// Tools can also be declared in the middle of a conversation, so the whole body is walked.
unsigned outreach_find(const struct api *api, json_t *body) {
    unsigned needs = 0;
    const char *name;
    json_t *value;
    for (size_t i = 0; i < json_array_size(body); i++)
        needs |= outreach_find(api, json_array_get(body, i));
    json_object_foreach(body, name, value) {
        const struct mark *mark = fields_find_mark(api, name, value);
        if (!mark || mark->meaning != MEANS_DATA)
            needs |= needs_of_field(api, name, value) | outreach_find(api, value);
    }
    return needs;
}

unsigned outreach_of_model(const char *model) {
    static const char *const patterns[] = {"*-search", "*-search-*", "*:online*", "*perplexity/*"};
    for (size_t i = 0; i < COUNT(patterns); i++)
        if (fnmatch(patterns[i], model, FNM_CASEFOLD) == 0)
            return PROVIDER_WEB_SEARCH;
    return 0;
}
