// The registry of live runs. A run's id is a number, and its keeper holds a lock on the byte of
// that number in PATH_REGISTRY, an empty folder that only root can open. So nobody can forge an
// entry, the kernel tells who holds each, and none outlives its keeper. Nothing is written, so it
// works on a read-only file system, and an upgrade keeps the folder.
//
// Above the ids, each member has a byte that is held by every keeper in that member's network.
#pragma once

#include "lib/base/error.h"

#include <fcntl.h>
#include <sys/types.h>

#define RUN_ID_LIMIT (1LL << 48)
#define RUN_ID_FORMAT "%012llx"

enum {
    RUN_ID_SIZE = 13 // with its NUL
};

MUST_CHECK bool registry_open(int *registry, struct error *error);

// Draws a new id, and holds it until this process closes `registry`. A child does not inherit it.
MUST_CHECK bool registry_enter(int registry, char id[RUN_ID_SIZE], struct error *error);

// The byte for a member's network, or -1.
off_t registry_network_of(uid_t member);

// Holds a byte, which others may hold too, in the same way.
MUST_CHECK bool registry_hold(int registry, off_t place);

// Another process's lock on one of `count` ids. Its l_type is F_UNLCK if there is none, and
// F_WRLCK if the kernel did not tell.
struct flock registry_find(int registry, off_t first, off_t count);
