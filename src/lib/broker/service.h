// A [service] section: URLs whose requests the broker reads, judges and adds a key to.
#pragma once

#include "lib/broker/auth.h"
#include "lib/broker/host.h"

// What the variables in `placeholder` are set to.
#define SERVICE_PLACEHOLDER "usher-placeholder"

struct service_url {
    struct service_url *next;
    struct host host;
    bool is_plain; // http
    char *path;    // a pattern for url_path_covers
};

struct service {
    struct service *next;
    char *name;
    char *place; // the file and line of its header
    struct list members, managers;
    struct service_url *read, *write;
    struct list push; // patterns of branches
    char *key_file;   // NULL if the team has no key
    char *ca_file;    // NULL for the system's authorities
    struct auth auth;
    struct list headers;      // each name, then its value
    struct list placeholders; // names of variables
};

MUST_CHECK bool service_take_key(struct service *service, const struct conf_line *line,
                                 struct error *error);

// Fills in the defaults, and refuses keys that do not go together.
MUST_CHECK bool service_finish(struct service *service, struct error *error);

// False if one of its URLs is plain http. Such a service has no key, not even a member's own.
bool service_takes_keys(const struct service *service);

char *service_url_format(const struct service_url *url);

void service_free(struct service *service);
