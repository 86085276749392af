// Changing the store. Whatever is killed half way leaves only drafts, which the next change clears.
#pragma once

#include "lib/store/store.h"

#include <sys/types.h>

#define STORE_DRAFTS PATH_STORE "/drafts"

// For root only. Makes the store if there is none, and holds its lock until the process ends.
MUST_CHECK bool store_open(const char *command, struct error *error);

// Replaces the harness's record in one step, once all that it names is on the disk.
MUST_CHECK bool store_write(const char *harness, const struct versions *versions,
                            struct error *error);

// Makes the version at `index` the current one, and the current one the previous.
void store_promote(struct versions *versions, size_t index);

// Makes a folder in the store if it is missing, and checks that it is root's alone.
MUST_CHECK bool store_make_folder(const char *path, mode_t mode, struct error *error);

// Replaces a file in the store in one step.
MUST_CHECK bool store_put_file(const char *path, const char *text, struct error *error);

// Always false. Goes by errno.
MUST_CHECK bool store_cannot_write(const char *path, struct error *error);
