// The options of `usher run`, which `job` and `stage` take too.
#pragma once

#include "usher/guard/guard.h"

struct run_options {
    struct launch launch; // its environment and `handing` come from run_files_open
    struct guard_options guard;
    struct handing handing;
    bool guarded, exec; // `exec`: --exec was typed
    bool detach, tty;
    bool dry_run, json, help;
    int status_fd; // -1 for none
    struct list env_files, env_words;
    const char *log, *staged;
    const char *test;       // job's
    const char *dir, *wait; // stage's
    struct list words;      // run's own options once more, each as one word
};

MUST_CHECK bool run_options_take_status_fd(const char *word, int *fd, struct error *error);

// argv[0] is run, job or stage. Parses to the end even after a fault, so that --status-fd is known
// and can carry the error.
MUST_CHECK bool run_options_parse(int argc, char **argv, struct run_options *options,
                                  struct error *error);
