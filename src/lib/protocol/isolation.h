// How far a member's run is kept apart from the host and from other members. All zeros is not at
// all, as in an owner's run.
#pragma once

#include <stdbool.h>

enum network {
    NETWORK_HOST,   // the host's, shared
    NETWORK_OPEN,   // the member's own; the broker leads to any public address
    NETWORK_LISTED, // the member's own; the broker leads only to what names the member
    NETWORK_UNKNOWN,
};

struct isolation {
    enum network network;
    bool network_is_asked; // by the policy's key; else it is the default, which may give way
    bool hides_processes;
    bool has_own_tmp;
};

// As the policy writes it.
const char *network_name(enum network network);

// In any letter case. NETWORK_UNKNOWN for any other word.
enum network network_by_name(const char *name);
