// ~/.local/share/usher/NAME: a link into the store, a copy of a file, or a link into a copy of a
// tree. The copy of a tree is .NAME/DIGEST beside it, so that an upgrade leaves the old one whole.
#pragma once

#include "driver/home/places.h"
#include "lib/store/store.h"

struct binary {
    const struct places *places;
    const struct versions *versions; // the first is the one that is wanted
    bool copy;
};

// What a run executes. A tree finds its other files from that path, at any time, so it is the
// version's own and not the link, which an upgrade moves. A file goes by the harness's name.
char *binary_program(const struct binary *binary);

// With `deep`, a copy is compared with the store byte by byte, rather than with its stamp.
enum fault binary_check(const struct binary *binary, bool deep);

// The rest need the lock. A copy that is right, and lacks only its stamp, is kept. A repair that
// fails leaves its cause in errno.
MUST_CHECK bool binary_repair(const struct binary *binary, bool deep, struct error *error);

// Deletes the copies of trees that the store no longer has. Here and below, one in use stays.
MUST_CHECK bool binary_tidy(const struct binary *binary, struct error *error);

// Deletes what usher made and nobody has changed since.
MUST_CHECK bool binary_remove(const struct binary *binary, struct error *error);
