#include "broker/back/outbox.h"

#include "lib/base/text.h"
#include "lib/broker/key_file.h"

#include <string.h>
#include <sys/param.h>

#define NEVER_ESCAPED "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-._"
#define SHORTEST_PIECE 10 // a shorter one could stand in an answer by chance, or be guessed

// A server may quote it in a URL, JSON or HTML, and each has its own escapes for the other bytes.
void outbox_add_secret(struct outbox *outbox, const char *secret) {
    list_add(&outbox->secrets, secret);
    for (const char *at = secret; *at; at += strcspn(at, NEVER_ESCAPED)) {
        size_t length = strspn(at, NEVER_ESCAPED);
        if (length >= SHORTEST_PIECE && length < strlen(secret))
            list_take(&outbox->secrets, allocated(strndup(at, length)));
        at += length;
    }
}

static void mask(char *bytes, size_t size, const char *secret) {
    const char *end = bytes + size;
    size_t length = strlen(secret);
    for (char *at = bytes; (at = memmem(at, (size_t)(end - at), secret, length)); at += length)
        memset(at, '*', length);
}

void outbox_mask(const struct outbox *outbox, char *bytes, size_t size) {
    for (size_t i = 0; i < outbox->secrets.count; i++)
        mask(bytes, size, outbox->secrets.items[i]);
}

// How many of the last bytes could begin a key. It must not depend on what the key is, since the
// client can see where its chunks end.
static size_t begun_key(const struct list *secrets, const char *bytes, size_t size) {
    size_t most = 0;
    for (size_t i = 0; i < secrets->count; i++)
        most = MAX(most, strlen(secrets->items[i]) - 1);
    most = MIN(most, size);
    size_t length = 0;
    while (length < most && key_file_allows(bytes[size - 1 - length]))
        length++;
    return length;
}

// Only when that frees more than it moves, so a long backlog is not copied again and again.
static void drop_taken(struct outbox *outbox) {
    size_t left = outbox->bytes.size - outbox->taken;
    if (outbox->taken <= left)
        return;
    memmove(outbox->bytes.data, outbox->bytes.data + outbox->taken, left);
    outbox->bytes.size = left;
    outbox->checked -= outbox->taken;
    outbox->taken = 0;
}

void outbox_add(struct outbox *outbox, const char *bytes, size_t size) {
    if (size == 0)
        return;
    drop_taken(outbox);
    buffer_add(&outbox->bytes, bytes, size);
    char *fresh = outbox->bytes.data + outbox->checked;
    size_t fresh_size = outbox->bytes.size - outbox->checked;
    outbox_mask(outbox, fresh, fresh_size);
    outbox->checked = outbox->bytes.size - begun_key(&outbox->secrets, fresh, fresh_size);
}

void outbox_finish(struct outbox *outbox) {
    outbox->checked = outbox->bytes.size;
}

void outbox_clear(struct outbox *outbox) {
    list_clear(&outbox->secrets);
    buffer_clear(&outbox->bytes);
    *outbox = (struct outbox){0};
}
