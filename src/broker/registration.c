#include "broker/registration.h"

#include "broker/chance.h"
#include "broker/gate.h"
#include "lib/base/cleanup.h"
#include "lib/base/name.h"
#include "lib/base/text.h"
#include "lib/protocol/protocol.h"

#include <sys/prctl.h>
#include <sys/stat.h>

// A byte of --id that is not UTF-8 arrives as the three of U+FFFD.
#define LONGEST_ID ((size_t)3 * MAX_REQUEST_ID)

#define refuse(error, ...) error_set(error, ERROR_BROKER_REFUSED, __VA_ARGS__)

static bool read_fields(json_t *request, struct run *run, struct list *apis, struct error *error) {
    json_t *words = NULL;
    if (json_unpack(request, "{s:s, s:o}", "upstream", &run->upstream, "apis", &words) != 0)
        return message_is_malformed(error);
    if (!message_words(words, apis))
        return message_is_malformed(error);
    run->run_id = json_string_value(json_object_get(request, "run"));
    run->request_id = json_string_value(json_object_get(request, "id"));
    if (run->run_id && !name_is_harness(run->run_id))
        return message_is_malformed(error);
    if (run->request_id && strlen(run->request_id) > LONGEST_ID)
        return message_is_malformed(error);
    return true;
}

static int socket_option(int fd, int name) {
    int value = -1;
    socklen_t size = sizeof value;
    getsockopt(fd, SOL_SOCKET, name, &value, &size);
    return value;
}

static bool is_own_listener(int fd, uid_t uid) {
    struct stat status;
    if (socket_option(fd, SO_PROTOCOL) != IPPROTO_TCP || socket_option(fd, SO_ACCEPTCONN) != 1)
        return false;
    return run_is_on_loopback(fd) && fstat(fd, &status) == 0 && status.st_uid == uid;
}

// The pid of a pidfd's process. Not above zero if it is no pidfd, or the process has been reaped.
static long pid_behind(int pidfd) {
    static const char field[] = "Pid:";
    AUTO_FREE char *path = text_format("/proc/self/fdinfo/%d", pidfd);
    AUTO_FCLOSE FILE *info = fopen(path, "re");
    char line[256];
    while (info && fgets(line, sizeof line, info))
        if (text_starts(line, field))
            return strtol(line + strlen(field), NULL, 10);
    return 0;
}

// The pidfd's process had its pid before the message was sent, and has it still. So if the sender
// had that pid, the two are one process, however pids are reused.
static bool check_descriptors(const struct visit *visit, struct error *error) {
    const struct message *message = &visit->message;
    if (visit->peer.pid == 0)
        return refuse(error, "the broker cannot see this process; run both in one PID namespace");
    if (message->descriptor_count != BROKER_MAX_DESCRIPTORS)
        return refuse(error, "the request lacks a listener or a pidfd; send both");
    if (!is_own_listener(message->descriptors[0], visit->peer.uid))
        return refuse(error, "the listener is not this account's, on 127.0.0.1; make it so");
    if (message->sender != visit->peer.pid ||
        pid_behind(message->descriptors[1]) != message->sender)
        return refuse(error, "the pidfd is not of the process that connected and asks; send that");
    return true;
}

static void make_token(struct run *run) {
    unsigned char secret[TOKEN_SECRET_BYTES];
    chance_fill(secret, sizeof secret);
    char *end = stpcpy(run->token, TOKEN_PREFIX);
    for (size_t i = 0; i < sizeof secret; i++)
        end += snprintf(end, sizeof "ff", "%02x", secret[i]);
}

static bool grant(const struct visit *visit, const struct upstream *upstream, struct run *run,
                  struct error *error) {
    if (!check_descriptors(visit, error))
        return false;
    // No core file may hold the key. Not sooner, since this shuts /proc/self on older kernels.
    prctl(PR_SET_DUMPABLE, 0);
    AUTO_FREE char *key = gate_read_key(upstream, error);
    if (!key)
        return false;
    run->uid = visit->account.uid;
    run->member = visit->account.name;
    run->api = api_find(upstream->api);
    run->listener = visit->message.descriptors[0];
    run->pidfd = visit->message.descriptors[1];
    make_token(run);
    return true;
}

json_t *registration_answer(struct visit *visit, struct run *run, struct error *error) {
    AUTO_LIST struct list apis = {0};
    if (!read_fields(visit->message.request, run, &apis, error))
        return NULL;
    const struct upstream *upstream =
        gate_admit(&visit->config, run->upstream, &visit->account, error);
    if (!upstream)
        return NULL;
    if (!list_has(&apis, upstream->api))
        return json_pack("{s:s}", "api", upstream->api);
    if (!grant(visit, upstream, run, error))
        return NULL;
    return json_pack("{s:s, s:s}", "api", upstream->api, "token", run->token);
}
