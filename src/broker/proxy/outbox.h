// An answer on its way to the client, with the key masked wherever the upstream echoes it.
//
// Only the whole key is masked. If a part were, a member could have guesses echoed, and learn the
// key one character at a time.
#pragma once

#include "broker/buffer.h"

struct outbox {
    struct buffer bytes;
    size_t taken;
    size_t checked; // what follows could begin the key, and is held back
};

void outbox_add(struct outbox *outbox, const char *key, const char *bytes, size_t size);

// Nothing more will come, so what was held back is not the key.
void outbox_finish(struct outbox *outbox);

// Moves up to `room` bytes out, and gives their number.
size_t outbox_take(struct outbox *outbox, char *out, size_t room);

void outbox_clear(struct outbox *outbox);

// Overwrites each occurrence of the key with as many stars.
void outbox_mask(char *bytes, size_t size, const char *key);
