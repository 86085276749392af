#include "broker/buffer.h"

#include "lib/base/text.h"

#include <stdlib.h>
#include <sys/param.h>

void buffer_add(struct buffer *buffer, const char *bytes, size_t size) {
    if (size == 0)
        return;
    if (buffer->size + size > buffer->room) {
        buffer->room = MAX(buffer->size + size, buffer->room * 2);
        buffer->data = allocated(realloc(buffer->data, buffer->room));
    }
    memcpy(buffer->data + buffer->size, bytes, size);
    buffer->size += size;
}

void buffer_clear(struct buffer *buffer) {
    free(buffer->data);
    *buffer = (struct buffer){0};
}
