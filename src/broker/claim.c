#include "broker/claim.h"

#include "broker/chance.h"
#include "lib/base/cleanup.h"
#include "lib/base/paths.h"

#include <fcntl.h>

#define PATH_LOCKS PATH_BROKER_STATE "/locks"

// Processes of two releases may share the file, so its layout must stay.
#define SERVICE_AT 0
#define PLACES_AT 1
#define MOST_PLACES (1LL << 16)
#define RESERVATIONS_AT (1LL << 60)

static struct flock lock_on(long long byte) {
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

static bool take(const struct claim *claim, long long byte) {
    struct flock lock = lock_on(byte);
    return fcntl(claim->fd, F_OFD_SETLK, &lock) == 0;
}

bool claim_open(struct claim *claim) {
    // From a random place, the search is short until nearly all are taken.
    *claim = (struct claim){.first = chance_below(MOST_PLACES)};
    claim->fd = open(PATH_LOCKS, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return claim->fd >= 0;
}

void claim_close(struct claim *claim) {
    cleanup_fd(&claim->fd);
    claim->fd = -1;
}

bool claim_service(const struct claim *claim) {
    return take(claim, SERVICE_AT);
}

bool claim_place(struct claim *claim, enum place_kind kind, uid_t uid, long long places) {
    long long start = PLACES_AT + ((long long)uid * PLACE_KINDS + kind) * MOST_PLACES;
    while (claim->tried < places) {
        long long place = (claim->first + claim->tried) % places;
        claim->tried++;
        if (take(claim, start + place))
            return true;
    }
    return false;
}

bool claim_reservation(const struct claim *claim, long long number) {
    return take(claim, RESERVATIONS_AT + number);
}

bool claim_is_abandoned(const struct claim *claim, long long number) {
    struct flock lock = lock_on(RESERVATIONS_AT + number);
    return fcntl(claim->fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
}
