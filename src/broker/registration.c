#include "broker/registration.h"

#include "broker/access.h"
#include "broker/front/front.h"
#include "broker/keys/keys.h"
#include "broker/network.h"
#include "broker/proxy_grant.h"
#include "broker/random.h"
#include "broker/reach.h"
#include "broker/settings.h"
#include "lib/base/cleanup.h"
#include "lib/base/name.h"
#include "lib/base/text.h"
#include "lib/protocol/protocol.h"

#include <sys/prctl.h>
#include <sys/stat.h>

// A byte of --id that is not UTF-8 arrives as the three of U+FFFD.
#define LONGEST_ID ((size_t)3 * MAX_REQUEST_ID)

#define PIDFD_AT 1 // among the descriptors. The others are listeners

#define SETTLE_TRIES 40
#define SETTLE_PAUSE_US 50000

#define refuse(error, ...) error_set(error, ERROR_BROKER_REFUSED, __VA_ARGS__)

static bool read_fields(json_t *request, struct run *run, struct list *apis, struct error *error) {
    json_t *words = NULL;
    if (json_unpack(request, "{s?s, s:o}", "upstream", &run->upstream, "apis", &words) != 0)
        return message_is_malformed(error);
    run->has_proxy = json_is_true(json_object_get(request, "proxy"));
    if (!run->upstream && !run->has_proxy)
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
    return front_loopback_port(fd) != 0 && fstat(fd, &status) == 0 && status.st_uid == uid;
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
static bool check_descriptors(const struct connection *connection, struct error *error) {
    const struct message *message = &connection->message;
    if (connection->peer.pid == 0)
        return refuse(error, "the broker cannot see this process; run both in one PID namespace");
    if (message->descriptor_count <= PIDFD_AT)
        return refuse(error, "the request lacks a listener or a pidfd; send both");
    for (size_t i = 0; i < message->descriptor_count; i++)
        if (i != PIDFD_AT && !is_own_listener(message->descriptors[i], connection->peer.uid))
            return refuse(error, "the listener is not this account's, on 127.0.0.1; make it so");
    if (message->sender != connection->peer.pid ||
        pid_behind(message->descriptors[PIDFD_AT]) != message->sender)
        return refuse(error, "the pidfd is not of the process that connected and asks; send that");
    return true;
}

static void make_token(struct front *front) {
    unsigned char secret[TOKEN_SECRET_BYTES];
    random_bytes(secret, sizeof secret);
    char *end = stpcpy(front->token, TOKEN_PREFIX);
    for (size_t i = 0; i < sizeof secret; i++)
        end += snprintf(end, sizeof "ff", "%02x", secret[i]);
}

// The front is forked before this process has read a key, so its memory has never had one.
static bool start_front(struct front *front, struct run *run, struct error *error) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) != 0)
        return refuse(error, "the broker cannot make a socket: %m; raise its limits");
    front->control = ends[1];
    run->control = ends[0];
    run->front = fork();
    if (run->front < 0)
        return refuse(error, "the broker cannot start a process: %m; raise its limits");
    if (run->front == 0)
        front_serve(front);
    close(front->control);
    for (size_t i = 0; i < front->listener_count; i++)
        close(front->listeners[i]);
    return true;
}

static void take_descriptors(const struct message *message, struct front *front, struct run *run) {
    for (size_t i = 0; i < message->descriptor_count; i++) {
        if (i == PIDFD_AT)
            run->pidfd = message->descriptors[i];
        else
            front->listeners[front->listener_count++] = message->descriptors[i];
    }
}

// `upstream` is NULL for a run that only has a proxy.
static bool hold(const struct connection *connection, const struct upstream *upstream,
                 struct run *run, json_t *answer, struct error *error) {
    AUTO_KEY struct key key = {0};
    if (!check_descriptors(connection, error))
        return false;
    // No core file may hold the key. Not sooner, since this shuts /proc/self on older kernels.
    prctl(PR_SET_DUMPABLE, 0);
    run->api = upstream ? api_find(upstream->api) : NULL;
    struct front front = {.api = run->api, .has_proxy = run->has_proxy};
    take_descriptors(&connection->message, &front, run);
    make_token(&front);
    bool has_begun = !run->has_proxy || proxy_grant_hold(run, &front.authority, answer, error);
    if (has_begun)
        has_begun = start_front(&front, run, error);
    authority_clear(&front.authority);
    if (!has_begun || !upstream)
        return has_begun;
    json_object_set_new(answer, "token", json_string(front.token));
    // With no key at all the run may still start, since not every run calls a model.
    return key_find(run->uid, run->member, upstream->name, upstream->key_file, &key, error);
}

// A config that is being rewritten may lack, for a moment, the line that lets the member in.
static const struct upstream *find_upstream(struct connection *connection, const char *name,
                                            struct error *error) {
    const struct upstream *upstream =
        access_admit(settings_config(), name, &connection->account, error);
    for (int i = 0; i < SETTLE_TRIES && !upstream && settings_are_unsettled(); i++) {
        usleep(SETTLE_PAUSE_US);
        upstream = access_admit(settings_refresh(), name, &connection->account, error);
    }
    return upstream;
}

bool registration_awaits_ports(const struct connection *connection, const json_t *answer) {
    if (connection->has_told_ports || connection->message.descriptor_count == 0)
        return false;
    return json_array_size(json_object_get(answer, "ports")) > 0;
}

static void describe_upstream(const struct upstream *upstream, struct account *member,
                              json_t *answer) {
    enum network network;
    struct error ignored; // a failure leaves what allows least
    json_object_set_new(answer, "api", json_string(upstream->api));
    network_find(member, &network, &ignored);
    if (network != NETWORK_LISTED)
        return;
    json_object_set_new(answer, "provider_tools", reach_of_upstream(upstream));
    json_object_set_new(answer, "no_search",
                        json_boolean(!(upstream->provider_tools & PROVIDER_WEB_SEARCH)));
}

static bool fill_answer(struct connection *connection, const struct list *apis, struct run *run,
                        json_t *answer, struct error *error) {
    const struct upstream *upstream = NULL;
    if (run->upstream) {
        upstream = find_upstream(connection, run->upstream, error);
        if (!upstream)
            return false;
        describe_upstream(upstream, &connection->account, answer);
    }
    if (upstream && !list_has(apis, upstream->api))
        upstream = NULL;
    bool is_dry_run = connection->message.descriptor_count == 0;
    if (run->has_proxy &&
        !proxy_grant_describe(run, &connection->account, is_dry_run, answer, error))
        return false;
    if (run->has_proxy ? is_dry_run : !upstream)
        return true;
    if (registration_awaits_ports(connection, answer))
        return true;
    return hold(connection, upstream, run, answer, error);
}

json_t *registration_answer(struct connection *connection, struct run *run, struct error *error) {
    AUTO_LIST struct list apis = {0};
    json_auto_t *answer = allocated(json_object());
    run->uid = connection->account.uid;
    run->member = connection->account.name;
    if (!read_fields(connection->message.request, run, &apis, error))
        return NULL;
    if (!fill_answer(connection, &apis, run, answer, error))
        return NULL;
    return json_incref(answer);
}
