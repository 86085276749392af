// Under --redact, the driver tells `usher` on the channel which values to hide, before it executes
// the harness. Each message is one value and its NUL, and an empty value ends them.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"

enum secrets_state {
    SECRETS_COMING,
    SECRETS_TOLD, // all of them, or the driver has ended and there will be no harness
    SECRETS_GARBLED,
};

struct secrets {
    struct list values;
    enum secrets_state state;
    size_t size; // of all messages so far
};

MUST_CHECK bool secrets_tell(int channel, const struct list *values, struct error *error);

// Takes what has arrived, without waiting. A member's process sent it, so it is bounded.
void secrets_hear(int channel, struct secrets *secrets);
