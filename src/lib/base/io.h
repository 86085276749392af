// Writing to a descriptor. Apart from file.c, which usher-root does not link.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Writes everything, waiting if the descriptor is non-blocking.
bool write_all(int fd, const void *data, size_t size);
