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
    ssize_t size;
    while ((size = splice(relay->from, NULL, relay->to, NULL, CHUNK, 0)) < 0 && errno == EAGAIN)
        poll(&(struct pollfd){.fd = relay->to, .events = POLLOUT}, 1, -1);
    return size;
}

static ssize_t copy_chunk(const struct relay *relay, char *bytes) {
    ssize_t size = read(relay->from, bytes, CHUNK);
    if (size <= 0)
        return size;
    size_t kept = relay->undo_crlf ? undo_crlf(bytes, (size_t)size) : (size_t)size;
    // After a hang-up the pty is still emptied, so that the harness can end without blocking.
    return write_all(relay->to, bytes, kept) || relay->from_pty ? size : -1;
}

// The number of bytes moved; 0 at the end; -1 if a pty had none after all.
static ssize_t move_chunk(struct relay *relay, char *bytes) {
    relay->busy = true;
    ssize_t size = relay->splices ? splice_chunk(relay) : copy_chunk(relay, bytes);
    relay->busy = false;
    if (size >= 0 || errno == EAGAIN)
        return size;
    if (errno != EPIPE && errno != ECONNRESET && !relay->from_pty)
        relay->failure = errno;
    return 0;
}

// Bounded, since a process that was kept may write for ever.
static void move_rest(struct relay *relay, char *bytes) {
    int waiting = PTY_HOLDS;
    if (!relay->from_pty && ioctl(relay->from, FIONREAD, &waiting) != 0)
        return;
    for (ssize_t size; waiting > 0 && (size = move_chunk(relay, bytes)) > 0;)
        waiting -= (int)size;
}

void relay_watch(const struct relay *relay, struct pollfd fds[2]) {
    fds[0] = (struct pollfd){.fd = relay->from, .events = POLLIN};
    fds[1] = (struct pollfd){.fd = relay->from_pty ? -1 : relay->to}; // wakes if the reader leaves
}

static void *run_relay(void *argument) {
    struct relay *relay = argument;
    char bytes[CHUNK];
    struct pollfd fds[] = {[2] = {.fd = relay->finish, .events = POLLIN}};
    relay_watch(relay, fds);
    while (poll(fds, COUNT(fds), -1) > 0 && !fds[1].revents) {
        if (fds[2].revents)
            move_rest(relay, bytes);
        if (fds[2].revents || !(fds[0].revents & POLLIN) || move_chunk(relay, bytes) == 0)
            break;
    }
    // The harness's next write now gives SIGPIPE, as it would have without usher.
    if (!relay->from_pty)
        close(relay->from);
    eventfd_write(relay->done, 1);
    return NULL;
}

bool relay_start(struct relay *relay) {
    struct stat target;
    pthread_t thread;
    pthread_attr_t small;
    // Only between pipes: elsewhere splice holds the pipe's lock while it waits for the reader, and
    // a harness that waits for that lock cannot be killed.
    relay->splices = !relay->from_pty && fstat(relay->to, &target) == 0 && S_ISFIFO(target.st_mode);
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, (size_t)CHUNK * 4);
    pthread_attr_setdetachstate(&small, PTHREAD_CREATE_DETACHED);
    errno = pthread_create(&thread, &small, run_relay, relay);
    pthread_attr_destroy(&small);
    return errno == 0;
}

void relay_settle(const struct relay *relay) {
    long long deadline = process_clock_ms() + SETTLE_MS;
    while ((poll(&(struct pollfd){.fd = relay->from, .events = POLLIN}, 1, 0) > 0 || relay->busy) &&
           process_clock_ms() < deadline)
        poll(NULL, 0, 1);
}
