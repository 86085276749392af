// An answer on its way to the client, with each secret masked wherever the server echoes it.
//
// Only a whole secret, or a whole long run of its letters and digits, is masked. If any part were,
// a member could have guesses echoed, and learn the key one character at a time.
#pragma once

#include "broker/buffer.h"
#include "lib/base/list.h"

struct outbox {
    struct list secrets; // the key, in each form in which it was sent
    struct buffer bytes;
    size_t taken;
    size_t checked; // what follows could begin a secret, and is held back
};

void outbox_add_secret(struct outbox *outbox, const char *secret);

void outbox_add(struct outbox *outbox, const char *bytes, size_t size);

// Nothing more will come, so what was held back is no secret.
void outbox_finish(struct outbox *outbox);

// What is ready for the client.
static inline size_t outbox_size(const struct outbox *outbox) {
    return outbox->checked - outbox->taken;
}

static inline const char *outbox_bytes(const struct outbox *outbox) {
    return outbox->bytes.data + outbox->taken;
}

static inline void outbox_take(struct outbox *outbox, size_t size) {
    outbox->taken += size;
}

void outbox_clear(struct outbox *outbox);

// Overwrites each occurrence of a secret with as many stars.
void outbox_mask(const struct outbox *outbox, char *bytes, size_t size);
