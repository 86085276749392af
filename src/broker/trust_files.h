// The files that make a run's tools trust its authority. They are in the broker's folder, which
// every run can see, and are named after the back's pid.
#pragma once

#include "lib/base/error.h"

#include <sys/types.h>

enum trust_file {
    TRUST_BUNDLE, // the run's authority, and all of the system's
    TRUST_EXTRA,  // for tools that bring their own: the run's, and those that the admin added
    TRUST_FILES
};

char *trust_files_path(pid_t back, enum trust_file file);

// Writes this process's. `authority` is a certificate in PEM.
MUST_CHECK bool trust_files_write(const char *authority, struct error *error);

void trust_files_remove(pid_t back);

// Removes those of backs that were killed.
void trust_files_sweep(void);
