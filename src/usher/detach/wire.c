#include "usher/detach/wire.h"

#include "lib/base/descriptor.h"

#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#define HEAD_SIZE offsetof(struct wire_message, text)

bool wire_send(int socket, enum wire_word word, long long number, long long other,
               const char *text) {
    struct wire_message message = {.word = word, .number = number, .other = other};
    snprintf(message.text, sizeof message.text, "%s", text);
    return descriptor_send(socket, &message, HEAD_SIZE + strlen(message.text), NULL, 0);
}

bool wire_send_pipe(int socket, int number, int pipe) {
    struct wire_message message = {.word = WIRE_PIPE, .number = number};
    return descriptor_send(socket, &message, HEAD_SIZE, &pipe, 1);
}

enum wire_result wire_receive(int socket, struct wire_message *message, int *fd) {
    ssize_t size;
    // A side that closes with messages unread causes one ECONNRESET, ahead of what it had sent.
    do
        size = descriptor_receive(socket, message, sizeof *message - 1, fd);
    while (size < 0 && errno == ECONNRESET);
    if (size < 0 && errno == EAGAIN)
        return WIRE_NOTHING_YET;
    if (size < (ssize_t)HEAD_SIZE)
        return WIRE_CLOSED;
    message->text[(size_t)size - HEAD_SIZE] = '\0';
    return WIRE_RECEIVED;
}
