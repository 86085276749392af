// A run's open tunnels. Each joins a client's socket to a server's, until both sides have ended.
#pragma once

#include "broker/back/passage.h"
#include "broker/watch.h"

struct relay_parts {
    int client, server;
    bool is_local; // it came to a local port, so its client may be of another run of the member's
    struct locks slot;
    struct passage passage;
};

// Whether what the front has sent for a client's socket is one.
bool relay_can_use(int socket);

// Takes the parts over.
void relay_start(struct run *run, const struct relay_parts *parts);

// Once in each turn of the loop: before it waits, and after.
void relay_watch_all(const struct run *run, struct watches *watches);
void relay_advance_all(struct run *run, const struct watches *watches);

void relay_end_all(struct run *run, bool spares_local);
