#include "lib/broker/broker_config.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/name.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/broker/broker_keys.h"
#include "lib/config/trust.h"

#include <fcntl.h>
#include <fnmatch.h>

static const char *place_of_name(const struct broker_config *config, const char *name) {
    const struct upstream *upstream = broker_config_upstream(config, name);
    const struct service *service = broker_config_service(config, name);
    const struct tunnel *tunnel = broker_config_tunnel(config, name);
    if (upstream)
        return upstream->place;
    if (service)
        return service->place;
    return tunnel ? tunnel->place : NULL;
}

// Keys and rows of traffic go by the name alone.
static bool check_name(const struct broker_config *config, const struct conf_line *line,
                       struct error *error) {
    const char *other = place_of_name(config, line->value);
    if (!name_is_harness(line->value))
        return conf_refuse(error, "this %s needs a name; use letters, digits, '.', '_', '-'",
                           line->key);
    if (other)
        return conf_refuse(error, "%s has this name too; rename one", other);
    return true;
}

static bool open_upstream(struct broker_config *config, const struct conf_line *line,
                          struct error *error) {
    if (!check_name(config, line, error))
        return false;
    if (upstream_is_none(line->value))
        return conf_refuse(error, "in the policy, none means no upstream; rename this one");
    struct upstream **last = &config->upstreams;
    while (*last)
        last = &(*last)->next;
    *last = allocated(calloc(1, sizeof **last));
    (*last)->name = text_copy(line->value);
    (*last)->place = text_format("%s:%d", line->file, line->number);
    config->open_upstream = *last;
    return true;
}

static bool open_service(struct broker_config *config, const struct conf_line *line,
                         struct error *error) {
    if (!check_name(config, line, error))
        return false;
    struct service **last = &config->services;
    while (*last)
        last = &(*last)->next;
    *last = allocated(calloc(1, sizeof **last));
    (*last)->name = text_copy(line->value);
    (*last)->place = text_format("%s:%d", line->file, line->number);
    config->open_service = *last;
    return true;
}

static bool open_tunnel(struct broker_config *config, const struct conf_line *line,
                        struct error *error) {
    if (!check_name(config, line, error))
        return false;
    struct tunnel **last = &config->tunnels;
    while (*last)
        last = &(*last)->next;
    *last = allocated(calloc(1, sizeof **last));
    (*last)->name = text_copy(line->value);
    (*last)->place = text_format("%s:%d", line->file, line->number);
    config->open_tunnel = *last;
    return true;
}

static bool shares_a_model(const struct list *models, const struct list *others) {
    for (size_t i = 0; i < models->count; i++)
        for (size_t other = 0; other < others->count; other++)
            if (strcasecmp(models->items[i], others->items[other]) == 0)
                return true;
    return false;
}

static bool open_price(struct broker_config *config, const struct conf_line *line,
                       struct error *error) {
    if (line->words.count == 0)
        return conf_refuse(error, "this price names no model; write [price MODEL]");
    // An earlier file's price stands, so that a whole table can be dropped in behind it.
    AUTO_FREE char *this_file = text_format("%s:", line->file);
    struct price **last = &config->prices;
    for (; *last; last = &(*last)->next)
        if (text_starts((*last)->place, this_file) &&
            shares_a_model(&(*last)->models, &line->words))
            return conf_refuse(error, "%s has this price too; keep one", (*last)->place);
    *last = price_new(line);
    config->open_price = *last;
    return true;
}

static void close_section(struct broker_config *config) {
    config->open_upstream = NULL;
    config->open_service = NULL;
    config->open_tunnel = NULL;
    config->open_price = NULL;
}

static bool open_section(struct broker_config *config, const struct conf_line *line,
                         struct error *error) {
    close_section(config);
    if (text_is(line->key, "upstream"))
        return open_upstream(config, line, error);
    if (text_is(line->key, "service"))
        return open_service(config, line, error);
    if (text_is(line->key, "tunnel"))
        return open_tunnel(config, line, error);
    if (text_is(line->key, "price"))
        return open_price(config, line, error);
    return conf_refuse(
        error,
        "unknown section; write [upstream NAME], [service NAME], [tunnel NAME] or [price MODEL]");
}

static bool take_line(void *context, const struct conf_line *line, struct error *error) {
    struct broker_config *config = context;
    if (line->is_header)
        return open_section(config, line, error);
    if (config->open_upstream)
        return broker_keys_take_upstream(config->open_upstream, line, error);
    if (config->open_service)
        return service_take_key(config->open_service, line, error);
    if (config->open_tunnel)
        return tunnel_take_key(config->open_tunnel, line, error);
    if (config->open_price)
        return price_take_key(config->open_price, line, error);
    return broker_keys_take_top(config, line, error);
}

static bool finish(struct broker_config *config, struct error *error) {
    struct error cause;
    if (config->max_runs == 0)
        config->max_runs = BROKER_DEFAULT_MAX_RUNS;
    for (struct upstream *upstream = config->upstreams; upstream; upstream = upstream->next)
        if (!broker_keys_finish_upstream(upstream, &cause))
            return conf_refuse(error, "%s: %s", upstream->place, cause.message);
    for (struct service *service = config->services; service; service = service->next)
        if (!service_finish(service, &cause))
            return conf_refuse(error, "%s: %s", service->place, cause.message);
    for (struct tunnel *tunnel = config->tunnels; tunnel; tunnel = tunnel->next)
        if (!tunnel_finish(tunnel, &cause))
            return conf_refuse(error, "%s: %s", tunnel->place, cause.message);
    for (struct price *price = config->prices; price; price = price->next)
        if (!price_check(price, error))
            return false;
    return true;
}

bool broker_config_parse(const char *file, const char *text, size_t size,
                         struct broker_config *config, struct error *error) {
    if (!conf_parse(file, text, size, take_line, config, error))
        return false;
    return finish(config, error);
}

bool broker_config_list(struct list *files, struct error *error) {
    AUTO_LIST struct list names = {0};
    bool has_folder;
    if (file_exists(PATH_BROKER_CONFIG))
        list_add(files, PATH_BROKER_CONFIG);
    if (!trust_path(PATH_BROKER_CONFIG_DIR, &has_folder, error))
        return false;
    if (has_folder && !file_list(AT_FDCWD, PATH_BROKER_CONFIG_DIR, &names))
        return conf_refuse(error, "cannot list " PATH_BROKER_CONFIG_DIR
                                  ": %m; make it a folder with mode 0755");
    for (size_t i = 0; i < names.count; i++)
        if (fnmatch("*.conf", names.items[i], FNM_PERIOD) == 0)
            list_take(files, text_format(PATH_BROKER_CONFIG_DIR "/%s", names.items[i]));
    return true;
}

static bool read_file(const char *file, struct broker_config *config, struct error *error) {
    if (!trust_path(file, NULL, error))
        return false;
    close_section(config);
    return conf_read(file, take_line, config, error);
}

bool broker_config_load(struct broker_config *config, struct error *error) {
    AUTO_LIST struct list files = {0};
    if (!broker_config_list(&files, error))
        return false;
    if (files.count == 0)
        return conf_refuse(error, "there is no " PATH_BROKER_CONFIG "; see usher-broker.conf(5)");
    for (size_t i = 0; i < files.count; i++)
        if (!read_file(files.items[i], config, error))
            return false;
    return finish(config, error);
}

bool broker_config_load_shipped(struct broker_config *config, struct error *error) {
    if (!read_file(PATH_SHIPPED_PRICES, config, error))
        return false;
    return finish(config, error);
}

const struct upstream *broker_config_upstream(const struct broker_config *config,
                                              const char *name) {
    const struct upstream *upstream = config->upstreams;
    while (upstream && !text_is(upstream->name, name))
        upstream = upstream->next;
    return upstream;
}

const struct service *broker_config_service(const struct broker_config *config, const char *name) {
    const struct service *service = config->services;
    while (service && !text_is(service->name, name))
        service = service->next;
    return service;
}

const struct tunnel *broker_config_tunnel(const struct broker_config *config, const char *name) {
    const struct tunnel *tunnel = config->tunnels;
    while (tunnel && !text_is(tunnel->name, name))
        tunnel = tunnel->next;
    return tunnel;
}

bool broker_config_is_empty(const struct broker_config *config) {
    return !config->upstreams && !config->services && !config->tunnels;
}

static void free_upstream(struct upstream *upstream) {
    free(upstream->name);
    free(upstream->place);
    free(upstream->api);
    free(upstream->url);
    free(upstream->url_owner);
    free(upstream->key_file);
    free(upstream->ca_file);
    free(upstream->auth.name);
    list_clear(&upstream->headers);
    list_clear(&upstream->members);
    list_clear(&upstream->managers);
    free(upstream);
}

void broker_config_clear(struct broker_config *config) {
    while (config->upstreams) {
        struct upstream *upstream = config->upstreams;
        config->upstreams = upstream->next;
        free_upstream(upstream);
    }
    while (config->services) {
        struct service *service = config->services;
        config->services = service->next;
        service_free(service);
    }
    while (config->tunnels) {
        struct tunnel *tunnel = config->tunnels;
        config->tunnels = tunnel->next;
        tunnel_free(tunnel);
    }
    while (config->prices) {
        struct price *price = config->prices;
        config->prices = price->next;
        price_free(price);
    }
    *config = (struct broker_config){0};
}
