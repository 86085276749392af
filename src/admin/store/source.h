// Reading what `usher install` copies from. An account that owns any part of the path could aim it
// at a file of root's, so from that part on it is read with that account's rights alone.
#pragma once

#include "lib/base/error.h"

#include <sys/stat.h>

struct source {
    char *path; // for messages
    int fd;     // open for reading if it is a regular file, and otherwise with O_PATH
    int folder; // the one that holds it
    struct stat status;
};

#define NO_SOURCE ((struct source){.fd = -1, .folder = -1})
#define AUTO_SOURCE __attribute__((cleanup(source_close)))

// Follows `path`, links included. From then on this process opens files with the rights that the
// path led to, until it calls source_use_rights(true).
MUST_CHECK bool source_open(const char *path, struct source *source, struct error *error);

// The same for a path that starts at an open folder. `source` is closed first.
MUST_CHECK bool source_open_at(int folder, const char *path, struct source *source,
                               struct error *error);

// Switches between root's rights and those of the source's owner.
void source_use_rights(bool as_root);

void source_close(struct source *source);
