#include "broker/proxy/outbox.h"

#include "lib/broker/key_file.h"

#include <string.h>
#include <sys/param.h>

void outbox_mask(char *bytes, size_t size, const char *key) {
    const char *end = bytes + size;
    size_t length = strlen(key);
    for (char *at = bytes; (at = memmem(at, (size_t)(end - at), key, length)); at += length)
        memset(at, '*', length);
}

// How many of the last bytes could begin a key. It must not depend on what the key is, since the
// client can see where its chunks end.
static size_t begun_key(const char *bytes, size_t size, size_t key_length) {
    size_t most = MIN(size, key_length - 1);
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

void outbox_add(struct outbox *outbox, const char *key, const char *bytes, size_t size) {
    if (size == 0)
        return;
    drop_taken(outbox);
    buffer_add(&outbox->bytes, bytes, size);
    char *fresh = outbox->bytes.data + outbox->checked;
    size_t fresh_size = outbox->bytes.size - outbox->checked;
    outbox_mask(fresh, fresh_size, key);
    outbox->checked = outbox->bytes.size - begun_key(fresh, fresh_size, strlen(key));
}

void outbox_finish(struct outbox *outbox) {
    outbox->checked = outbox->bytes.size;
}

size_t outbox_take(struct outbox *outbox, char *out, size_t room) {
    size_t size = MIN(room, outbox->checked - outbox->taken);
    if (size > 0)
        memcpy(out, outbox->bytes.data + outbox->taken, size);
    outbox->taken += size;
    return size;
}

void outbox_clear(struct outbox *outbox) {
    buffer_clear(&outbox->bytes);
    *outbox = (struct outbox){0};
}
