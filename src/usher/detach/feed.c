#include "usher/detach/feed.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <sys/ioctl.h>
#include <sys/ttydefaults.h>

enum {
    LONGEST_LINE = 64 * 1024 * 1024
};

static void add_byte(struct feed *feed, char byte) {
    feed->bytes = allocated(realloc(feed->bytes, feed->size + 1));
    feed->bytes[feed->size++] = byte;
}

// Takes all that is in the reader's pipe. False if that was nothing.
static bool take_waiting(struct feed *feed) {
    int waiting = 0;
    if (feed->reader < 0 || ioctl(feed->reader, FIONREAD, &waiting) != 0 || waiting == 0)
        return false;
    feed->bytes = allocated(realloc(feed->bytes, feed->size + (size_t)waiting));
    char *fresh = feed->bytes + feed->size;
    ssize_t size = read(feed->reader, fresh, (size_t)waiting);
    if (size <= 0)
        return false;
    if (feed->ends)
        return true;
    feed->size += (size_t)size;
    const char *newline = memrchr(fresh, '\n', (size_t)size);
    if (feed->is_terminal) {
        feed->ready = feed->size;
    } else if (newline) {
        feed->ready = (size_t)(newline + 1 - feed->bytes);
        feed->is_mid_line = false;
    } else if (feed->size - feed->ready > LONGEST_LINE) {
        feed->ready = feed->size;
        feed->is_mid_line = true;
    }
    return true;
}

static void forget_sent(struct feed *feed) {
    feed->size -= feed->sent;
    memmove(feed->bytes, feed->bytes + feed->sent, feed->size);
    feed->ready = feed->sent = 0;
    if (feed->size > 0)
        return;
    free(feed->bytes);
    feed->bytes = NULL;
}

// What a harness that has closed its stdin cannot take is dropped.
static void pass_on(struct feed *feed) {
    size_t left = feed->ready - feed->sent;
    if (left > 0) {
        ssize_t size = feed->harness < 0 ? 0 : write(feed->harness, feed->bytes + feed->sent, left);
        if (size < 0 && errno == EAGAIN)
            return;
        feed->sent += size > 0 ? (size_t)size : left;
        if (feed->sent < feed->ready)
            return;
        forget_sent(feed);
    }
    if (feed->ends) {
        cleanup_fd(&feed->harness);
        feed->harness = -1;
    }
}

static void close_reader(struct feed *feed) {
    cleanup_fd(&feed->reader);
    feed->reader = -1;
}

struct pollfd feed_watch(const struct feed *feed) {
    if (feed->sent < feed->ready)
        return (struct pollfd){.fd = feed->harness, .events = POLLOUT};
    return (struct pollfd){.fd = feed->reader, .events = POLLIN};
}

void feed_serve(struct feed *feed) {
    if (feed->sent == feed->ready && !take_waiting(feed))
        close_reader(feed);
    pass_on(feed);
}

void feed_detach(struct feed *feed) {
    take_waiting(feed);
    close_reader(feed);
    feed->size = feed->ready;
    if (feed->is_mid_line && !feed->ends)
        add_byte(feed, '\n');
    feed->ready = feed->size;
    feed->is_mid_line = false;
    pass_on(feed);
}

// A terminal has no end, only a key for it.
void feed_end(struct feed *feed) {
    take_waiting(feed);
    if (feed->is_terminal)
        add_byte(feed, CEOF);
    else
        feed->ends = true;
    feed->ready = feed->size;
    pass_on(feed);
}
