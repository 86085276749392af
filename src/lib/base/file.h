// Whole files and folder listings. Each failure leaves errno set.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"

#include <sys/types.h>

// All that `fd` gives, with a NUL after it. NULL with EFBIG if that is more than `limit` bytes.
// `size` may be NULL.
char *file_read_fd(int fd, size_t limit, size_t *size);

// The same for a regular file, without waiting on anything else that has its name.
char *file_read(const char *path, size_t limit, size_t *size);

// Puts a file at `path` in one step, so that a reader or a crash meets the old one or the new.
MUST_CHECK bool file_replace(const char *path, const char *text, mode_t mode);

// `path` with a leading ~ or ~/ made the home.
char *file_expand_tilde(const char *path, const char *home);

// Whether `path` is `folder` or below it, by their text alone.
bool file_is_within(const char *path, const char *folder);

// Whether anything has this name, if only a link that leads nowhere.
bool file_exists(const char *path);

// A link's target, or NULL.
char *file_link_target(int folder, const char *name);

// Adds the names in a folder, and sorts the list.
bool file_list(int folder, const char *name, struct list *names);
