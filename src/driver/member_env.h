// The last touches to the environment that usher-root made for a member: PATH's ${...}, TMPDIR, a
// locale, a runtime folder, a shell that runs commands, and where npm and pip install. The profile
// and the member's secrets come later, and can change each.
#pragma once

#include "driver/facts.h"

// Replaces the environment in `facts`.
void member_env_complete(struct facts *facts, bool confined);
