// Deleting what has lain unused in a TMPDIR of usher's for 30 days.
//
// The mtime of the folder above TMPDIR says when that was last done. It needs no file of its own,
// which a full home would have no room for.
#pragma once

#include <time.h>

// Costs one system call, but once a day starts a sweep in the background. Call it before Landlock.
void ageing_start_if_due(const char *tmp);

// Follows no link, enters no mount, and leaves what a process may be using.
void ageing_sweep(const char *tmp, time_t now);
