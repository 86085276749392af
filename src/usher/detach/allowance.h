// The blocks of spool that the runs of one member share. Each block is a lock on one byte of the
// caller's folder, so the kernel gives it back when its holder ends.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct allowance {
    int folder;
    off_t first, count; // the member's bytes
    off_t next;         // where this run looks first
    bool *held;         // for each byte, by this run
};

struct allowance allowance_begin(int folder, const char *member, off_t blocks);

// False if the member's runs have all the blocks.
bool allowance_take(struct allowance *allowance);
