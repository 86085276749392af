// The work of `usher attach`, from its connection to its exit.
#pragma once

#include <stdbool.h>

struct attach_options {
    const char *run, *id; // one of them is NULL
    long long from;       // -1 where it was not given
    int status_fd;        // -1 for none
    bool closes_stdin, keeps, help;
};

// Gives the exit status, or exits.
int attachment_run(const struct attach_options *options);
