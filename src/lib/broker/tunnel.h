// A [tunnel] section: hosts and ports to which the broker passes bytes unread.
#pragma once

#include "lib/broker/host.h"
#include "lib/config/conf.h"

struct tunnel_target {
    struct tunnel_target *next;
    struct host host;
    bool is_wildcard; // it stands for the names below the host's
};

struct tunnel {
    struct tunnel *next;
    char *name;
    char *place; // the file and line of its header
    struct list members, managers;
    struct tunnel_target *to;
    long long local_port; // 0 for none. With one, `to` is one host and no wildcard
};

MUST_CHECK bool tunnel_take_key(struct tunnel *tunnel, const struct conf_line *line,
                                struct error *error);

// Refuses keys that do not go together.
MUST_CHECK bool tunnel_finish(const struct tunnel *tunnel, struct error *error);

bool tunnel_target_covers(const struct tunnel_target *target, const struct host *host);

char *tunnel_target_format(const struct tunnel_target *target);

void tunnel_free(struct tunnel *tunnel);
