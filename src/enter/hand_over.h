// Giving a tree to an account, as root, when that account may have written it.
#pragma once

#include "lib/identity/account.h"

enum hand_over_mode {
    HAND_OVER_EXISTING,
    HAND_OVER_OR_MAKE, // make missing folders: the last one private, those above it open to all
};

enum hand_over_result {
    HAND_OVER_DONE,
    HAND_OVER_DENIED, // root was not allowed to open or chown something
    HAND_OVER_FAILED, // anything else, such as a wrong path
};

// Gives the account's uid and gid to everything in the folder that lacks them, and to the folder
// last. Follows no link, not even in `path`, stays on the folder's mount, and leaves devices and
// files with several links. A refused chown does not stop it. `error` is set unless it is done.
MUST_CHECK enum hand_over_result hand_over(const char *path, enum hand_over_mode mode,
                                           const struct account *account, struct error *error);

// Describes errno as the reason why `path` cannot be handed over.
void hand_over_explain(const char *path, struct error *error);
