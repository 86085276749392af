// What `usher member erase` needs of the broker.
#pragma once

#include "lib/base/error.h"

// For a member who is being erased. A broker that is down or too old is no failure here, since
// usher-accounts then looks for keys in its folder. It cannot where that is in another container.
MUST_CHECK bool key_erase_all(const char *member, struct error *error);
