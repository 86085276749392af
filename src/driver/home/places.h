// Where one harness's things are in a home, and the rules for changing them. A call that fails
// leaves its cause in errno, too.
#pragma once

#include "driver/home/fault.h"
#include "lib/base/error.h"

struct places {
    const char *harness, *home;
    char *binaries, *binary;  // ~/.local/share/usher, and NAME in it
    char *wrappers, *wrapper; // ~/.local/bin, and NAME in it
    char *own;                // ~/.local/share/usher/.NAME: the lock, stamps and copies of trees
};

#define AUTO_PLACES __attribute__((cleanup(places_clear)))

struct places places_of(const char *harness, const char *home);
void places_clear(struct places *places);

// Checks each folder from the home down to `folder`, as far as they exist. Where there is a fault,
// `where` is set to its path.
enum fault places_check_folders(const struct places *places, const char *folder, char **where);

// Makes `own` and takes the lock that every change is made under. Gives its descriptor, or -1.
int places_lock(const struct places *places, struct error *error);

// Nothing that may be the member's is ever deleted: `path` becomes BESIDE~N, and they are told.
MUST_CHECK bool places_move_aside(const char *path, const char *beside, struct error *error);

// Always false. Goes by errno.
MUST_CHECK bool places_cannot_write(const char *path, struct error *error);
