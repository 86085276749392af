// The policy: who may do what as whom.
#pragma once

#include "lib/config/conf.h"
#include "lib/identity/account.h"

#define POLICY_DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin:${HOME}/.local/bin"

enum {
    POLICY_DEFAULT_MIN_UID = 1000,
    POLICY_DEFAULT_UMASK = 077,
};

struct rule {
    struct rule *next;
    char *name;
    char *place; // FILE:LINE of its header
    struct list callers, members, harnesses;
    struct list actions; // in any letter case; none means run
    struct list pass_env, deny_syscalls;
    bool replaces_syscalls; // deny_syscalls was given, if only as an empty list
    char *umask, *path;     // NULL for the default
};

// All zeros is the empty policy.
struct policy {
    char *min_uid; // NULL for the default
    struct list never;
    struct rule *rules; // in order
    struct rule *last;
    bool in_rule; // while reading: keys belong to `last`
    void *names;  // while reading: a search tree of the rules' names
};

// Reads the installed policy, all of which must be trusted.
MUST_CHECK bool policy_load(struct policy *policy, struct error *error);

// Adds one file, whoever owns it.
MUST_CHECK bool policy_read(struct policy *policy, const char *file, struct error *error);

// The conf_handler behind policy_read, for text that is not in a file.
bool policy_take_line(void *context, const struct conf_line *line, struct error *error);
