// Copying a harness, into the store or out of it, and comparing a copy with its source.
#pragma once

#include "lib/base/error.h"

#include <sys/types.h>

// Called with true before each write and with false after it, by a copier who reads with other
// rights than they write with.
typedef void copy_rights(bool writing);

// Makes the new file `to` from an open one, by reflink where the file system has it, and syncs it.
MUST_CHECK bool copy_file(int from, const char *to, mode_t mode, struct error *error);

// Copies `name` in `folder`, a file or a tree, to the new path `to`. Folders and programs get mode
// 0755 and other files 0644. Refuses links that lead out, and anything but files, folders and
// links. `rights` may be NULL.
MUST_CHECK bool copy_tree(int folder, const char *name, const char *to, copy_rights *rights,
                          struct error *error);

enum likeness {
    COPY_DIFFERS,
    COPY_HAS_MORE, // all of the original is there, and further names too
    COPY_IS_SAME,
};

// Compares names, bytes, links, and who may execute or write.
enum likeness copy_compare(const char *original, const char *copy);
