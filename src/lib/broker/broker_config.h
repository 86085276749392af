// broker.conf and broker.d: upstreams, services and tunnels, who may use them, and what models
// cost.
#pragma once

#include "lib/broker/auth.h"
#include "lib/broker/budget.h"
#include "lib/broker/price.h"
#include "lib/broker/provider_tools.h"
#include "lib/broker/service.h"
#include "lib/broker/tunnel.h"

#define PATH_BROKER_CONFIG_DIR SYSCONFDIR "/usher/broker.d"
#define PATH_SHIPPED_PRICES PKGDATADIR "/prices.conf"

enum {
    BROKER_DEFAULT_MAX_RUNS = 200,
    BROKER_DEFAULT_MAX_REQUESTS = 100000,
};

struct upstream {
    struct upstream *next;
    char *name;
    char *place;     // the file and line of its header
    char *api;       // anthropic, openai or gemini
    char *url;       // as upstream_url_parse gives it
    char *url_owner; // who listens at a plain url; NULL for any system account
    char *key_file;  // NULL if members bring their own keys
    char *ca_file;   // NULL for the system's authorities
    struct auth auth;
    struct list headers; // each name, then its value
    struct list members, managers;
    struct budget budget, total_budget;
    long long max_requests;  // for each member and day
    unsigned provider_tools; // those that members under `network = listed` may use
};

// All zeros is the empty config. The lists are in the files' order.
struct broker_config {
    long long max_runs; // for each uid
    struct upstream *upstreams;
    struct service *services;
    struct tunnel *tunnels;
    struct price *prices;
    struct upstream *open_upstream; // while reading: the section that keys belong to
    struct service *open_service;
    struct tunnel *open_tunnel;
    struct price *open_price;
};

#define AUTO_BROKER_CONFIG __attribute__((cleanup(broker_config_clear)))

// Adds the config's files, in the order in which they are read. There may be none.
MUST_CHECK bool broker_config_list(struct list *files, struct error *error);

// Reads those files, which only root may be able to change. Refuses if there is none.
MUST_CHECK bool broker_config_load(struct broker_config *config, struct error *error);

// The same for the table of prices that ships with usher.
MUST_CHECK bool broker_config_load_shipped(struct broker_config *config, struct error *error);

// The same for text that is not in a file.
MUST_CHECK bool broker_config_parse(const char *file, const char *text, size_t size,
                                    struct broker_config *config, struct error *error);

// Each gives NULL if there is none. No two sections of these kinds have one name.
const struct upstream *broker_config_upstream(const struct broker_config *config, const char *name);
const struct service *broker_config_service(const struct broker_config *config, const char *name);
const struct tunnel *broker_config_tunnel(const struct broker_config *config, const char *name);

// Whether it has no upstream, service or tunnel.
bool broker_config_is_empty(const struct broker_config *config);

void broker_config_clear(struct broker_config *config);
