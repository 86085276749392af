// ~/.local/bin/NAME, which gives a member who logs in the same binary and profile.
#pragma once

#include "driver/home/places.h"

// A file that differs from usher's by one byte is the member's own.
enum fault wrapper_check(const struct places *places);

// Call with the lock held, and with nothing of the member's in the way.
MUST_CHECK bool wrapper_write(const struct places *places, struct error *error);
