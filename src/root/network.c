#include "root/network.h"

#include "lib/base/cleanup.h"
#include "lib/runs/capable.h"

#include <linux/nsfs.h>
#include <net/if.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum entry {
    JOINED,
    MADE,
    FORBIDDEN, // and this process is still in the host's network
    FAILED,
};

static enum entry refusal(void) {
    return errno == EPERM ? FORBIDDEN : FAILED;
}

static enum entry make(void) {
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    if (unshare(CLONE_NEWNET) != 0)
        return refusal();
    AUTO_CLOSE int any = socket(AF_INET, SOCK_DGRAM, 0);
    if (any < 0 || ioctl(any, SIOCSIFFLAGS, &loopback) != 0)
        return FAILED;
    return MADE;
}

// Whoever owns a network can add devices to it, and read all that passes.
static bool is_owned_by_our_root(void) {
    struct stat owner = {.st_ino = 0}, ours = {.st_ino = 1}; // unlike, until the kernel says more
    AUTO_CLOSE int network = open("/proc/self/ns/net", O_RDONLY);
    if (network < 0)
        return false;
    AUTO_CLOSE int users = ioctl(network, NS_GET_USERNS);
    if (users < 0 || fstat(users, &owner) != 0 || stat("/proc/self/ns/user", &ours) != 0)
        return false;
    errno = EACCES;
    return owner.st_dev == ours.st_dev && owner.st_ino == ours.st_ino;
}

// ESRCH if that keeper has ended meanwhile.
static bool join_keeper(int registry, off_t place, pid_t keeper) {
    AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, keeper, 0);
    int cause = errno;
    // If the lock is still held, the pid was the keeper's when it was pinned.
    struct flock lock = registry_find(registry, place, 1);
    if (lock.l_type != F_RDLCK || lock.l_pid != keeper) {
        errno = ESRCH;
        return false;
    }
    errno = cause;
    return pidfd >= 0 && setns(pidfd, CLONE_NEWNET) == 0;
}

static enum entry join_or_make(int registry, off_t place) {
    for (;;) {
        struct flock lock = registry_find(registry, place, 1);
        if (lock.l_type == F_UNLCK)
            return make();
        if (lock.l_type != F_RDLCK)
            return FAILED;
        if (join_keeper(registry, place, lock.l_pid))
            return is_owned_by_our_root() ? JOINED : FAILED;
        if (errno != ESRCH)
            return refusal();
    }
}

// One launch at a time, or two that each find no network would each make one.
static enum entry enter(int registry, uid_t member, bool is_keeper) {
    off_t place = registry_network_of(member);
    if (place < 0 || flock(registry, LOCK_EX) != 0)
        return FAILED;
    enum entry entry = join_or_make(registry, place);
    bool is_inside = entry == JOINED || entry == MADE;
    if (is_inside && is_keeper && !registry_hold(registry, place))
        entry = FAILED;
    if (flock(registry, LOCK_UN) != 0)
        return FAILED;
    return entry;
}

static bool give_way(struct root_state *state, struct error *error) {
    struct isolation *isolation = &state->isolation;
    if (isolation->network_is_asked)
        return error_set(error, ERROR_CANNOT_ISOLATE,
                         "the policy has network = %s for %s, and the kernel forbids namespaces "
                         "here; grant " NETWORK_CAPABILITIES ", or remove the key",
                         network_name(isolation->network), state->member.name);
    isolation->network = NETWORK_HOST;
    return true;
}

bool network_enter(struct root_state *state, struct error *error) {
    const struct request_mode *mode = state->request.mode;
    bool is_keeper = mode->runs && mode->starts_run && mode->guarded;
    if (!mode->runs && !mode->joins_network) // only the driver runs, and it opens no connection
        state->isolation.network = NETWORK_HOST;
    if (state->isolation.network == NETWORK_HOST)
        return true;
    if (!capable_of_networks())
        return give_way(state, error);
    if (state->keeper.registry < 0 && !registry_open(&state->keeper.registry, error))
        return false;
    enum entry entry = enter(state->keeper.registry, state->member.uid, is_keeper);
    if (entry == FORBIDDEN)
        return give_way(state, error);
    if (entry == FAILED)
        return error_set(error, ERROR_CANNOT_ISOLATE,
                         "cannot give %s a network of their own: %m; check the host's memory, and "
                         "user.max_net_namespaces",
                         state->member.name);
    return true;
}
