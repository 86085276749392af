// The policy: who may do what as whom.
#pragma once

#include "lib/config/conf.h"
#include "lib/identity/account.h"

#define POLICY_DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin:${HOME}/.local/bin"

enum {
    POLICY_DEFAULT_MIN_UID = 1000,
    POLICY_DEFAULT_UMASK = 077,
};

// Values for which "not set" differs from zero, or from the empty list.
struct policy_number {
    bool is_set;
    unsigned value;
};

struct policy_words {
    bool is_set;
    struct list words;
};

// What follows a member, whoever calls. Each is as it was written, or NULL: see amounts.h.
struct protection {
    char *memory, *cpu, *tasks, *disk;
    char *broker; // an upstream's name
    char *network;
    struct policy_words share;
};

// An [allow] section, or a [protect] section, which uses only `members` and `protection`.
struct rule {
    struct rule *next;
    char *name;
    char *place; // FILE:LINE of its header
    struct list callers, members, harnesses;
    struct list actions; // in any letter case; none means run
    struct list pass_env;
    struct policy_words deny_syscalls;
    struct policy_number umask;
    char *path; // NULL for the default
    // Each is NULL where it is not set. enrolment.h judges their values.
    char *enroll_group, *enroll_prefix, *enroll_uids;
    char *project_prefix, *project_root;
    struct protection protection;
};

// For one kind of section.
struct section_reader {
    struct rule *last;
    void *names; // a search tree
};

// All zeros is the empty policy.
struct policy {
    struct policy_number min_uid;
    struct list never;
    char *cgroup;                  // below PATH_CGROUPS; NULL for none
    struct list quota_on;          // absolute paths
    struct rule *rules, *protects; // each in order
    struct section_reader allow_reader, protect_reader;
    struct section_reader *reading; // whose last section the next key belongs to; NULL for none
};

static inline unsigned policy_number_or(struct policy_number number, unsigned otherwise) {
    return number.is_set ? number.value : otherwise;
}

bool policy_has_action(const struct rule *rule, const char *action);
bool policy_shares(const struct protection *protection, const char *what);

// Adds the installed policy's files, in the order in which they count.
MUST_CHECK bool policy_list_files(struct list *files, struct error *error);

// Reads the installed policy, all of which must be trusted.
MUST_CHECK bool policy_load(struct policy *policy, struct error *error);

// Adds one file, whoever owns it.
MUST_CHECK bool policy_read(struct policy *policy, const char *file, struct error *error);

// Frees all that was read, even in part, and leaves the empty policy.
void policy_clear(struct policy *policy);

// The conf_handler behind policy_read, for text that is not in a file.
bool policy_take_line(void *context, const struct conf_line *line, struct error *error);
