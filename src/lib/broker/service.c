#include "lib/broker/service.h"

#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/name.h"
#include "lib/base/text.h"
#include "lib/broker/address.h"
#include "lib/broker/branch.h"
#include "lib/broker/key_values.h"
#include "lib/broker/url_path.h"

static bool has_partial_wildcard(const char *path) {
    for (const char *star = path; (star = strchr(star, '*')); star++)
        if (star[-1] != '/' || (star[1] && star[1] != '/'))
            return true;
    return false;
}

// No message quotes the URL, since it may hold a password.
static bool parse_url(const char *text, struct service_url *url, struct error *error) {
    const char *fault;
    const char *rest = host_parse_url(text, &url->host, &url->is_plain);
    if (!rest || strpbrk(rest, "?#"))
        return conf_refuse(error, "a URL is not https://HOST[:PORT]/[PATH]; write it so, with no "
                                  "user, no query and no * in the host");
    if (address_scope_of_host(&url->host) >= SCOPE_LOCAL)
        return conf_refuse(error, "a service cannot be on this machine or at a link-local "
                                  "address; use a [tunnel]");
    if (strstr(rest, "${"))
        return conf_refuse(error, "${...} is filled in only in push; write the URL out");
    if (!*rest)
        rest = "/";
    url->path = url_path_parse(rest, strlen(rest), &fault);
    if (!url->path)
        return conf_refuse(error, "a URL's path has %s; write it without", fault);
    if (has_partial_wildcard(url->path))
        return conf_refuse(error, "in a URL, * stands for one whole segment; put it between "
                                  "slashes, or end the URL with / for all that is below it");
    return true;
}

static bool take_urls(struct service_url **last, const struct conf_line *line,
                      struct error *error) {
    if (!key_check_unquoted(line, error))
        return false;
    for (size_t i = 0; i < line->words.count; i++) {
        while (*last)
            last = &(*last)->next;
        *last = allocated(calloc(1, sizeof **last));
        if (!parse_url(line->words.items[i], *last, error))
            return false;
    }
    return true;
}

static bool can_be_placeholder(const char *name) {
    return name_is_variable(name) && !env_never_passes(name);
}

static bool take_placeholders(struct list *names, const struct conf_line *line,
                              struct error *error) {
    // The word is not quoted, since NAME=KEY is a likely mistake.
    for (size_t i = 0; i < line->words.count; i++)
        if (!can_be_placeholder(line->words.items[i]))
            return conf_refuse(error, "placeholder takes the names of tokens' variables, such as "
                                      "GH_TOKEN; give those alone, with no value");
    list_add_all(names, line->words.items);
    return true;
}

bool service_take_key(struct service *service, const struct conf_line *line, struct error *error) {
    if (text_is(line->key, "members"))
        return key_take_accounts(&service->members, line, error);
    if (text_is(line->key, "managers"))
        return key_take_accounts(&service->managers, line, error);
    if (text_is(line->key, "read"))
        return take_urls(&service->read, line, error);
    if (text_is(line->key, "write"))
        return take_urls(&service->write, line, error);
    if (text_is(line->key, "push"))
        return conf_take_words(&service->push, line, branch_is_pattern,
                               "branches without refs/heads/, such as agents/${USER}/*", error);
    if (text_is(line->key, "key_file"))
        return key_take_path(&service->key_file, line, error);
    if (text_is(line->key, "ca_file"))
        return key_take_path(&service->ca_file, line, error);
    if (text_is(line->key, "auth"))
        return auth_take(&service->auth, line, error);
    if (text_is(line->key, "header"))
        return auth_take_header(&service->headers, line, error);
    if (text_is(line->key, "placeholder"))
        return take_placeholders(&service->placeholders, line, error);
    return key_refuse_unknown(line, "in a service", error);
}

static bool has_plain_url(const struct service_url *url) {
    while (url && !url->is_plain)
        url = url->next;
    return url != NULL;
}

bool service_takes_keys(const struct service *service) {
    return !has_plain_url(service->read) && !has_plain_url(service->write);
}

bool service_finish(struct service *service, struct error *error) {
    bool wants_key = service->key_file || service->auth.scheme != AUTH_UNSET;
    if (service->push.count > 0 && !service->read)
        return conf_refuse(error, "push is for the repositories below read, and this service has "
                                  "no read; add it");
    if (!service->read && !service->write)
        return conf_refuse(error, "this service has no URL; set read or write");
    if ((wants_key || service->headers.count > 0) && !service_takes_keys(service))
        return conf_refuse(error, "http would show this service's key or headers to the network; "
                                  "use https, or give that URL a service of its own");
    if (service->auth.scheme == AUTH_UNSET)
        service->auth.scheme = AUTH_BEARER;
    return auth_check_headers(&service->auth, &service->headers, error);
}

char *service_url_format(const struct service_url *url) {
    return host_format_url(&url->host, url->is_plain, url->path);
}

static void free_urls(struct service_url *url) {
    while (url) {
        struct service_url *next = url->next;
        free(url->path);
        free(url);
        url = next;
    }
}

void service_free(struct service *service) {
    free(service->name);
    free(service->place);
    list_clear(&service->members);
    list_clear(&service->managers);
    free_urls(service->read);
    free_urls(service->write);
    list_clear(&service->push);
    free(service->key_file);
    free(service->ca_file);
    free(service->auth.name);
    list_clear(&service->headers);
    list_clear(&service->placeholders);
    free(service);
}
