// --chown: its folders are handed over before the switch, and judged after it.
#pragma once

#include "lib/base/list.h"
#include "lib/identity/account.h"

// The folders that root was not allowed to hand over, and the message for each.
struct volumes {
    struct list denied, reasons;
};

// Root hands each folder to the target. Anyone else only warns of those it cannot write to.
MUST_CHECK bool volumes_hand_over(const struct list *folders, const struct account *target,
                                  struct volumes *volumes, struct error *error);

// As the user: a denied folder is a warning if the user can write to it anyway, else an error.
// Network and desktop file systems often refuse chown and still let the user in.
MUST_CHECK bool volumes_check_denied(const struct volumes *volumes, struct error *error);
