// A member's secrets, from the file in which usher-root has joined their parts.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"

// Puts each NAME=VALUE in `entries`, where the last of a name wins. `fd` is -1 if there are none.
MUST_CHECK bool member_secrets_read(int fd, struct list *entries, struct error *error);
