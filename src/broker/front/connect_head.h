// The head of a CONNECT, read as it comes. libmicrohttpd would never give the socket back.
#pragma once

#include "broker/buffer.h"

#include <stdbool.h>

enum {
    CONNECT_HEAD_LARGEST = 8192,
};

enum connect_state {
    CONNECT_PARTIAL,
    CONNECT_WHOLE,
    CONNECT_MALFORMED,
};

// All zeros has read nothing.
struct connect_head {
    struct buffer text;
    enum connect_state state;
    char *target;             // once it is whole
    bool wants_plain_refusal; // the client speaks no HTTP inside, and shows a refusal's body
};

// Whether a connection's first bytes, of which there is at least one, begin a CONNECT.
bool connect_head_begins(const char *bytes, size_t size);

// Gives how many of the bytes are the head's. The rest are the tunnel's.
size_t connect_head_feed(struct connect_head *head, const char *bytes, size_t size);

void connect_head_clear(struct connect_head *head);
