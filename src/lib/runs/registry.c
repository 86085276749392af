#include "lib/runs/registry.h"

#include "lib/base/paths.h"

#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>

#define MOST_CONTAINERS (1U << 30) // so that no offset overflows

bool registry_open(int *registry, struct error *error) {
    struct stat status;
    *registry = open(PATH_REGISTRY, O_RDONLY | O_DIRECTORY);
    if (*registry < 0 || fstat(*registry, &status) != 0 || status.st_uid != 0 ||
        status.st_mode & 077)
        return error_set(error, ERROR_BAD_CONFIG,
                         PATH_REGISTRY " is not a folder for root alone; make it, with mode 0700");
    return true;
}

bool registry_hold(int registry, off_t place) {
    struct flock lock = {.l_type = F_RDLCK, .l_start = place, .l_len = 1};
    return fcntl(registry, F_SETLK, &lock) == 0;
}

bool registry_enter(int registry, char id[RUN_ID_SIZE], struct error *error) {
    unsigned long long number = 0;
    bool drawn = getrandom(&number, sizeof number, 0) == sizeof number;
    number %= RUN_ID_LIMIT;
    if (!drawn || !registry_hold(registry, (off_t)number))
        return error_set(error, ERROR_SYSTEM, "cannot register the run: %m; try again");
    snprintf(id, RUN_ID_SIZE, RUN_ID_FORMAT, number);
    return true;
}

// Containers that share an installation each have their own, by their PID namespace's number.
off_t registry_network_of(uid_t member) {
    struct stat pids;
    if (stat("/proc/self/ns/pid", &pids) != 0)
        return -1;
    off_t container = (off_t)(pids.st_ino % MOST_CONTAINERS);
    return RUN_ID_LIMIT + (container << 32) + member;
}

struct flock registry_find(int registry, off_t first, off_t count) {
    struct flock lock = {.l_type = F_WRLCK, .l_start = first, .l_len = count};
    fcntl(registry, F_GETLK, &lock);
    return lock;
}
