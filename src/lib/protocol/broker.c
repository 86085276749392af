#include "lib/protocol/broker.h"

#include "lib/base/cleanup.h"
#include "lib/base/descriptor.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/protocol/records.h"

#include <sys/socket.h>
#include <sys/un.h>

#define MAX_ANSWER ((size_t)256 * 1024 * 1024)

static bool connect_to_broker(int fd, int patience_seconds) {
    const struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = PATH_BROKER_SOCKET};
    const struct timeval patience = {.tv_sec = patience_seconds};
    // The limit on sending also bounds the wait for a place in a full queue of connections.
    if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) != 0)
        return false;
    if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) != 0)
        return false;
    return connect(fd, (const struct sockaddr *)&address, sizeof address) == 0;
}

// Reads one line, and not on to the end: a broker that refuses a request unread resets the socket.
static json_t *read_answer(int fd) {
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    size_t room = 0;
    while (size == 0 || text[size - 1] != '\n') {
        if (size == room) {
            room = room ? room * 2 : 4096;
            text = allocated(realloc(text, room));
        }
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, text + size, room - size));
        if (got <= 0 || room > MAX_ANSWER)
            return NULL;
        size += (size_t)got;
    }
    return json_loadb(text, size, 0, NULL);
}

static json_t *unless_refusal(json_t *answer, struct error *error) {
    const char *code = NULL;
    const char *message = NULL;
    if (json_unpack(answer, "{s:s, s:s}", "error", &code, "message", &message) != 0)
        return answer;
    error_format(error, records_error_code(code), "%s", message);
    json_decref(answer);
    return NULL;
}

int broker_connect(int patience_seconds, struct error *error) {
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect_to_broker(fd, patience_seconds))
        return fd;
    error_format(error, ERROR_BROKER_UNAVAILABLE,
                 "cannot reach the broker at " PATH_BROKER_SOCKET ": %m; start usher-broker");
    cleanup_fd(&fd);
    return -1;
}

json_t *broker_send(int fd, json_t *request, const int *descriptors, size_t count,
                    struct error *error) {
    json_object_set_new(request, "version", json_integer(BROKER_VERSION));
    AUTO_FREE char *text = allocated(json_dumps(request, JSON_COMPACT));
    AUTO_FREE char *line = text_format("%s\n", text);
    bool sent = descriptor_send(fd, line, strlen(line), descriptors, count);
    bool may_answer = sent || errno == EPIPE; // after which there may still be a refusal to read
    json_t *answer = may_answer ? read_answer(fd) : NULL;
    if (!answer) {
        error_format(error, ERROR_BROKER_UNAVAILABLE,
                     "the broker did not answer; see usher-broker's log, and restart it");
        return NULL;
    }
    return unless_refusal(answer, error);
}

json_t *broker_call(json_t *request, int patience_seconds, struct error *error) {
    json_auto_t *owned = allocated(request);
    AUTO_CLOSE int fd = broker_connect(patience_seconds, error);
    return fd < 0 ? NULL : broker_send(fd, owned, NULL, 0, error);
}
