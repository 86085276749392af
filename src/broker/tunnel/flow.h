// One direction of a tunnel. The kernel moves its bytes through a pipe, so none is in the broker's
// memory, and a slow reader slows the writer.
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct flow {
    int from, to; // sockets that never wait
    int pipe[2];  // only while bytes are pending
    size_t pending;
    bool has_ended; // and `to` has been told
    long long moved;
};

// Moves what can be moved now. False if either socket has failed.
bool flow_advance(struct flow *flow);

static inline bool flow_wants_input(const struct flow *flow) {
    return flow->pending == 0 && !flow->has_ended;
}

// Drops what is pending. The sockets stay open.
void flow_abandon(struct flow *flow);
