// Opening /dev/stdin, /dev/stdout or /dev/fd/N checks the owner and mode of what the name leads to.
// So after the switch, the user could not open by name a pipe that it already holds.
#pragma once

#include <sys/types.h>

// As root: lets `uid` reopen the inherited pipes, and a terminal whose session this process leads.
// Files are left, since they outlive the container. A failure costs no more than that open, so it
// is not reported.
void streams_share(uid_t uid);
