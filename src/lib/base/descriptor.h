// Descriptors: their numbers as text, and their way through a Unix socket.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// The number that `text` is, in decimal digits and nothing else; otherwise -1.
int descriptor_parse(const char *text);

// Sends all of `data` at once, with `count` descriptors. Raises no SIGPIPE.
bool descriptor_send(int socket, void *data, size_t size, const int *fds, size_t count);

// As recv, without waiting. `fd` is the descriptor that came, close-on-exec, or -1 for none.
ssize_t descriptor_receive(int socket, void *data, size_t size, int *fd);
