// What `usher member erase` needs of the broker.
#pragma once

#include "lib/base/error.h"

// For a member who is being erased. Where no broker has ever run, there is nothing to delete.
MUST_CHECK bool key_erase_all(const char *member, struct error *error);
