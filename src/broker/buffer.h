// Bytes that grow. All zeros is empty.
#pragma once

#include <stddef.h>

struct buffer {
    char *data;
    size_t size, room;
};

#define AUTO_BUFFER __attribute__((cleanup(buffer_clear)))

void buffer_add(struct buffer *buffer, const char *bytes, size_t size);
void buffer_clear(struct buffer *buffer);
