#include "lib/protocol/secrets.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <sys/socket.h>

// Each is more than an environment can hold.
enum {
    MAX_MESSAGE = 128 * 1024,
    MAX_IN_ALL = 8 * 1024 * 1024,
};

static bool tell(int channel, const char *value, struct error *error) {
    if (send(channel, value, strlen(value) + 1, MSG_NOSIGNAL) < 0)
        return error_set(error, ERROR_SYSTEM,
                         "cannot tell usher what to redact: %m; check the rule's deny_syscalls");
    return true;
}

bool secrets_tell(int channel, const struct list *values, struct error *error) {
    for (size_t i = 0; i < values->count; i++)
        if (*values->items[i] && !tell(channel, values->items[i], error))
            return false;
    return tell(channel, "", error);
}

static enum secrets_state take(struct secrets *secrets, const char *message, size_t size) {
    if (size == 0 || !*message)
        return SECRETS_TOLD;
    secrets->size += size;
    if (message[size - 1] != '\0' || secrets->size > MAX_IN_ALL)
        return SECRETS_GARBLED;
    list_add(&secrets->values, message);
    return SECRETS_COMING;
}

void secrets_hear(int channel, struct secrets *secrets) {
    AUTO_FREE char *message = allocated(malloc(MAX_MESSAGE));
    while (secrets->state == SECRETS_COMING) {
        ssize_t size = recv(channel, message, MAX_MESSAGE, MSG_DONTWAIT);
        if (size >= 0)
            secrets->state = take(secrets, message, (size_t)size);
        else if (errno == EAGAIN)
            return;
        else if (errno != ECONNRESET) // which comes once if the driver left a message unread
            secrets->state = SECRETS_GARBLED;
    }
}
