#include "broker/locks.h"

#include "broker/random.h"
#include "lib/base/cleanup.h"
#include "lib/base/paths.h"

#include <fcntl.h>

#define PATH_LOCKS PATH_BROKER_STATE "/locks"

// Processes of two releases may share the file, so its layout must stay.
#define SERVICE_AT 0
#define SLOTS_AT 1
#define MOST_SLOTS (1LL << 16)
#define SLOTS_SIZE (1LL << 49) // for every uid. Then comes a copy of that range for each release
#define RELEASES 2000
#define HOLDS_AT (1LL << 60)
#define PRESENCE_AT (1LL << 61) // a byte for each uid

static struct flock lock_on(long long start, long long length) {
    return (struct flock){
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
}

static bool take(const struct locks *locks, long long byte) {
    struct flock lock = lock_on(byte, 1);
    return fcntl(locks->fd, F_OFD_SETLK, &lock) == 0;
}

static bool is_free(const struct locks *locks, long long byte) {
    struct flock lock = lock_on(byte, 1);
    return fcntl(locks->fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
}

// A connection holds its slot in its own release's copy too.
static long long release_offset(void) {
    long long number = 0;
    for (const char *at = PACKAGE_VERSION; *at; at++)
        number = (number * 10 + *at) % RELEASES;
    return (1 + number) * SLOTS_SIZE;
}

bool locks_open(struct locks *locks) {
    // From a random slot, the search is short until nearly all are taken.
    *locks = (struct locks){.first = random_below(MOST_SLOTS)};
    locks->fd = open(PATH_LOCKS, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return locks->fd >= 0;
}

void locks_close(struct locks *locks) {
    cleanup_fd(&locks->fd);
    locks->fd = -1;
}

bool locks_take_service(const struct locks *locks) {
    return take(locks, SERVICE_AT);
}

bool locks_take_slot(struct locks *locks, enum slot_kind kind, uid_t uid, long long slots) {
    long long start = SLOTS_AT + ((long long)uid * SLOT_KINDS + kind) * MOST_SLOTS;
    while (locks->tried < slots) {
        long long byte = start + (locks->first + locks->tried) % slots;
        locks->tried++;
        if (!take(locks, byte))
            continue;
        if (kind == SLOT_CONNECTION)
            take(locks, byte + release_offset());
        return true;
    }
    return false;
}

bool locks_take_hold(const struct locks *locks, long long number) {
    return take(locks, HOLDS_AT + number);
}

bool locks_is_abandoned(const struct locks *locks, long long number) {
    return is_free(locks, HOLDS_AT + number);
}

bool locks_take_presence(const struct locks *locks, uid_t uid) {
    struct flock lock = lock_on(PRESENCE_AT + uid, 1);
    lock.l_type = F_RDLCK;
    return fcntl(locks->fd, F_OFD_SETLK, &lock) == 0;
}

bool locks_is_present(uid_t uid) {
    struct locks locks;
    bool is_present = locks_open(&locks) && !is_free(&locks, PRESENCE_AT + uid);
    locks_close(&locks);
    return is_present;
}

struct search {
    const struct locks *locks;
    void (*found)(uid_t uid, void *context);
    void *context;
};

// The kernel names any one lock in a range, so both sides of it are searched in turn.
static void search_between(const struct search *search, long long start, long long end) {
    while (start < end) {
        struct flock lock = lock_on(start, end - start);
        if (fcntl(search->locks->fd, F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK)
            return;
        long long block = (lock.l_start - SLOTS_AT) / MOST_SLOTS;
        bool is_connection = block % SLOT_KINDS == SLOT_CONNECTION;
        if (is_connection && is_free(search->locks, lock.l_start + release_offset()))
            search->found((uid_t)(block / SLOT_KINDS), search->context);
        search_between(search, start, lock.l_start);
        start = lock.l_start + lock.l_len;
    }
}

void locks_find_other_releases(const struct locks *locks, void found(uid_t uid, void *context),
                               void *context) {
    const struct search search = {locks, found, context};
    search_between(&search, SLOTS_AT, SLOTS_AT + SLOTS_SIZE);
}
