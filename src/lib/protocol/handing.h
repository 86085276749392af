// What --pass-fd and --give hand to a run. `usher` sends it all on the channel before it starts the
// next program, so the driver never waits for it. Each message is one item and its descriptor.
#pragma once

#include "lib/base/error.h"

#include <stddef.h>

enum {
    MAX_PASSED_FDS = 64,
    MAX_GIVEN_FILES = 32,
    MAX_GIVEN_MIB = 16, // of one file
    MAX_GIVEN_BYTES = MAX_GIVEN_MIB * 1024 * 1024,
};

struct passed_fd {
    int fd;     // where this process has it
    int number; // where the harness is to have it
};

struct given_file {
    int fd;     // a snapshot in memory, so that the caller's own file never reaches the member
    char *path; // as the caller typed it
    bool is_executable;
};

// All zeros hands over nothing.
struct handing {
    struct passed_fd passed[MAX_PASSED_FDS];
    struct given_file given[MAX_GIVEN_FILES];
    size_t passed_count, given_count;
};

// Whether the harness is to have a passed descriptor under this number.
bool handing_passes(const struct handing *handing, int number);

// Sends each item, and then does as handing_close.
MUST_CHECK bool handing_send(int channel, struct handing *handing, struct error *error);

// Closes this process's descriptors, so that their other ends see when the harness closes its own.
void handing_close(struct handing *handing);

// The descriptors arrive close-on-exec.
MUST_CHECK bool handing_receive(int channel, struct handing *handing, struct error *error);

// Writes a snapshot or a copy. Past the limit on a file's size it fails, and raises no signal.
MUST_CHECK bool handing_write(int fd, const char *bytes, size_t size);
