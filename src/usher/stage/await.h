// `usher stage --wait`: hearing what became of a staged launch. See staged.h.
#pragma once

#include <signal.h>

struct stage_file {
    int folder, fd; // `fd` stands at the file's end
    char *name;
};

// The signals that end the wait. Block them before the file is made.
void await_signals(sigset_t *signals);

// Gives the exit status, and leaves no file.
int await_launch(const struct stage_file *file, long long limit_ms);
