// Volumes inside the home. To mount one at ~/.local/share/x, a container runtime makes ~/.local and
// ~/.local/share as root, and the user can then write to neither.
#pragma once

#include "lib/identity/account.h"

// As root: gives the account each folder of root's between its home and a mount, and each volume
// there that is root's and empty. Their contents stay as they are. A failure is a warning.
void home_mounts_hand_over(const struct account *account);
