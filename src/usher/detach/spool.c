#include "usher/detach/spool.h"

#include "lib/base/cleanup.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/param.h>

enum {
    CHUNK = 64 * 1024,
    BULK_PIPE = 256 * 1024, // with the reader's own pipe, still well under a block
};

static size_t block_of(const struct spool *spool, long long offset) {
    return (size_t)(offset / spool->block_size % SPOOL_MOST_BLOCKS);
}

static off_t place_in_file(const struct spool *spool, long long offset) {
    return spool->places[block_of(spool, offset)] * spool->block_size + offset % spool->block_size;
}

static int count_waiting(const struct spool *spool) {
    int waiting = 0;
    ioctl(spool->source, FIONREAD, &waiting);
    return waiting;
}

static bool may_grow(const struct spool *spool) {
    if (spool->blocks < SPOOL_LEAST_BLOCKS)
        return true;
    return spool->blocks < SPOOL_MOST_BLOCKS && allowance_take(spool->allowance);
}

static bool may_drop_oldest(const struct spool *spool) {
    if (spool->is_terminal && spool->reader < 0)
        return true;
    return spool->sent >= spool->start + 2 * spool->block_size;
}

// Fewer wake-ups, but only for much output: all of the caller's pipes share one limit on memory.
static void enlarge_pipes(const struct spool *spool) {
    if (spool->reader < 0 || spool->blocks <= SPOOL_LEAST_BLOCKS)
        return;
    fcntl(spool->source, F_SETPIPE_SZ, BULK_PIPE);
    fcntl(spool->reader, F_SETPIPE_SZ, BULK_PIPE);
}

static bool add_block(struct spool *spool) {
    int place;
    if (may_grow(spool)) {
        place = spool->blocks++;
    } else if (may_drop_oldest(spool)) {
        place = spool->places[block_of(spool, spool->start)];
        spool->start += spool->block_size;
    } else {
        return false;
    }
    spool->places[block_of(spool, spool->limit)] = place;
    spool->limit += spool->block_size;
    enlarge_pipes(spool);
    return true;
}

static void count_sent(struct spool *spool, ssize_t size) {
    if (size > 0)
        spool->sent += size;
    spool->most_sent = MAX(spool->most_sent, spool->sent);
}

bool spool_has(const struct spool *spool, long long offset) {
    return offset >= spool->start && offset <= MAX(spool->end, spool->most_sent);
}

void spool_attach(struct spool *spool, int reader, long long offset) {
    spool->reader = reader;
    spool->sent = offset;
}

void spool_detach(struct spool *spool) {
    cleanup_fd(&spool->reader);
    spool->reader = -1;
}

void spool_watch(const struct spool *spool, struct pollfd fds[2]) {
    bool has_unsent = spool->sent < spool->end;
    fds[0] = (struct pollfd){.fd = spool->is_full ? -1 : spool->source, .events = POLLIN};
    fds[1] = (struct pollfd){.fd = has_unsent ? spool->reader : -1, .events = POLLOUT};
}

// A reader who has had everything gets the pipe's own pages, and no copy from the file.
static size_t pass_directly(struct spool *spool, size_t size) {
    if (spool->reader < 0 || spool->sent != spool->end)
        return size;
    ssize_t passed = tee(spool->source, spool->reader, size, SPLICE_F_NONBLOCK);
    count_sent(spool, passed);
    return passed > 0 ? (size_t)passed : size;
}

// splice takes from the pipe only what the file has taken, so a full disk loses nothing.
void spool_fill(struct spool *spool) {
    long long waiting = count_waiting(spool);
    spool->is_full = waiting > 0 && spool->end == spool->limit && !add_block(spool);
    if (waiting == 0 || spool->is_full)
        return;
    size_t size = pass_directly(spool, (size_t)MIN(waiting, spool->limit - spool->end));
    off_t place = place_in_file(spool, spool->end);
    ssize_t kept = splice(spool->source, NULL, spool->file, &place, size, SPLICE_F_NONBLOCK);
    spool->failure = kept < 0 ? errno : 0;
    spool->is_full = kept < 0;
    if (kept > 0)
        spool->end += kept;
}

ssize_t spool_read(const struct spool *spool, long long offset, char *bytes, size_t size) {
    long long left = MIN(spool->end - offset, spool->block_size - offset % spool->block_size);
    return pread(spool->file, bytes, MIN(size, (size_t)left), place_in_file(spool, offset));
}

// A copy, since pages that were spliced would change in the reader's pipe when a block is reused.
bool spool_send(struct spool *spool) {
    char bytes[CHUNK];
    if (spool->reader < 0 || spool->sent >= spool->end)
        return true;
    ssize_t size = spool_read(spool, spool->sent, bytes, sizeof bytes);
    if (size == 0)
        errno = EIO;
    if (size <= 0)
        return false;
    size = write(spool->reader, bytes, (size_t)size);
    count_sent(spool, size);
    return size >= 0 || errno == EAGAIN;
}

bool spool_is_sent(const struct spool *spool) {
    return spool->sent >= spool->end && count_waiting(spool) <= spool->sent - spool->end;
}
