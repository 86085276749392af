#include "usher/guard/relay.h"

#include "lib/base/cleanup.h"
#include "lib/base/io.h"
#include "lib/base/process.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

enum {
    CHUNK = 64 * 1024,
    PTY_HOLDS = 128 * 1024, // more than a pty's buffers, which FIONREAD does not see all of
    SETTLE_MS = 200,
};

static size_t undo_crlf(char *bytes, size_t size) {
    size_t kept = 0;
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != '\r' || i + 1 == size || bytes[i + 1] != '\n')
            bytes[kept++] = bytes[i];
    return kept;
}

static ssize_t splice_chunk(const struct relay *relay) {
    for (;;) {
        ssize_t size = splice(relay->from, NULL, relay->to, NULL, CHUNK, 0);
        if (size >= 0 || errno != EAGAIN)
            return size;
        poll(&(struct pollfd){.fd = relay->to, .events = POLLOUT}, 1, -1);
    }
}

static ssize_t splice_staged(const struct relay *relay) {
    ssize_t size = splice(relay->from, NULL, relay->stage[1], NULL, CHUNK, 0);
    for (ssize_t left = size, moved; left > 0; left -= moved) {
        moved = splice(relay->stage[0], NULL, relay->to, NULL, (size_t)left, 0);
        if (moved <= 0)
            return -1;
    }
    return size;
}

static bool pass_on(struct relay *relay, const char *bytes, size_t size) {
    struct redactor *redactor = &relay->redactor;
    if (!redactor->patterns)
        return write_all(relay->to, bytes, size);
    redactor_add(redactor, bytes, size);
    return write_all(relay->to, redactor->output, redactor->output_size);
}

static ssize_t copy_chunk(struct relay *relay, char *bytes) {
    ssize_t size = read(relay->from, bytes, CHUNK);
    if (size <= 0)
        return size;
    size_t kept = relay->undo_crlf ? undo_crlf(bytes, (size_t)size) : (size_t)size;
    bool written = pass_on(relay, bytes, kept);
    // After a hang-up the pty is still emptied, so that the harness can end without blocking.
    return written || relay->from_pty ? size : -1;
}

static void note_failure(struct relay *relay) {
    if (errno != EPIPE && errno != ECONNRESET && !relay->from_pty)
        relay->failure = errno;
}

// The number of bytes moved; 0 at the end; -1 if a pty had none after all.
static ssize_t move_chunk(struct relay *relay, char *bytes) {
    relay->busy = true;
    ssize_t size;
    if (!relay->splices)
        size = copy_chunk(relay, bytes);
    else
        size = relay->is_staged ? splice_staged(relay) : splice_chunk(relay);
    relay->busy = false;
    if (size >= 0 || errno == EAGAIN)
        return size;
    note_failure(relay);
    return 0;
}

// Bounded, since a process that was kept may write for ever.
static void move_rest(struct relay *relay, char *bytes) {
    int waiting = PTY_HOLDS;
    if (!relay->from_pty && ioctl(relay->from, FIONREAD, &waiting) != 0)
        return;
    while (waiting > 0) {
        ssize_t size = move_chunk(relay, bytes);
        if (size <= 0)
            return;
        waiting -= (int)size;
    }
}

void relay_watch(const struct relay *relay, struct pollfd fds[2]) {
    fds[0] = (struct pollfd){.fd = relay->from, .events = POLLIN};
    fds[1] = (struct pollfd){.fd = relay->from_pty ? -1 : relay->to}; // wakes if the reader leaves
}

// Waits for output and copies it. False when there will be no more, or nobody to read it.
static bool relay_once(struct relay *relay, char *bytes) {
    struct pollfd fds[] = {[2] = {.fd = relay->finish, .events = POLLIN}};
    relay_watch(relay, fds);
    if (poll(fds, COUNT(fds), -1) <= 0)
        return false;
    bool has_output = fds[0].revents & POLLIN;
    bool reader_left = fds[1].revents;
    bool must_finish = fds[2].revents;
    if (reader_left)
        return false;
    if (must_finish) {
        move_rest(relay, bytes);
        return false;
    }
    return has_output && move_chunk(relay, bytes) != 0;
}

// What could have begun a secret, and did not.
static void release_held(struct relay *relay) {
    struct redactor *redactor = &relay->redactor;
    redactor_finish(redactor);
    if (!relay->failure && !write_all(relay->to, redactor->output, redactor->output_size))
        note_failure(relay);
    redactor_clear(redactor);
}

static void *run_relay(void *argument) {
    struct relay *relay = argument;
    char bytes[CHUNK];
    while (relay_once(relay, bytes))
        continue;
    release_held(relay);
    // The harness's next write now gives SIGPIPE, as it would have without usher.
    if (!relay->from_pty)
        close(relay->from);
    eventfd_write(relay->done, 1);
    return NULL;
}

bool relay_start_thread(void *(*run)(void *), void *argument) {
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, (size_t)CHUNK * 4);
    pthread_attr_setdetachstate(&small, PTHREAD_CREATE_DETACHED);
    errno = pthread_create(&thread, &small, run, argument);
    pthread_attr_destroy(&small);
    return errno == 0;
}

bool relay_start(struct relay *relay) {
    struct stat target;
    // Only between pipes: elsewhere splice holds the pipe's lock while it waits for the reader, and
    // a harness that waits for that lock cannot be killed.
    bool needs_bytes = relay->from_pty || relay->redactor.patterns;
    relay->splices = !needs_bytes && fstat(relay->to, &target) == 0 && S_ISFIFO(target.st_mode);
    if (relay->splices && relay->is_staged && pipe2(relay->stage, O_CLOEXEC) != 0)
        return false;
    return relay_start_thread(run_relay, relay);
}

static bool is_behind(const struct relay *relay) {
    struct pollfd output = {.fd = relay->from, .events = POLLIN};
    return poll(&output, 1, 0) > 0 || relay->busy;
}

void relay_settle(const struct relay *relay) {
    long long deadline = process_clock_ms() + SETTLE_MS;
    while (is_behind(relay) && process_clock_ms() < deadline)
        poll(NULL, 0, 1);
}
