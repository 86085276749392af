// The last touches to the environment that usher-root made for a member.
#pragma once

// Fills in the ${...} of the rule's path, and sets TMPDIR, in this process's own environment.
void member_env_complete(void);
