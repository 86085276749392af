// usher's PAM file as PAM reads it: the modules in order, with those of included files in place.
#pragma once

#include "admin/check/findings.h"

struct pam_entry {
    struct pam_entry *next;
    char *place;         // FILE:LINE
    char *type;          // account, session, auth or password, in any letter case
    char *control;       // such as required, or what stands between [ and ]
    char *module;        // as written: a file's name or its full path
    struct list options; // the module's arguments
    char *included_by; // the place in usher's own file that leads here; NULL for a line of its own
};

struct pam_stack {
    struct pam_entry *first, *last;
    bool whole; // every file could be read, so a module that is not here is not used
};

// Adds a finding for each file or line that PAM could not use.
void pam_stack_read(struct pam_stack *stack, struct findings *findings);

// `module` is a file's name, such as pam_unix.so. A `type` of NULL is any.
bool pam_entry_is(const struct pam_entry *entry, const char *type, const char *module);

// The first entry of this type and module, or NULL. Either may be NULL for any.
const struct pam_entry *pam_stack_find(const struct pam_stack *stack, const char *type,
                                       const char *module);

void pam_stack_clear(struct pam_stack *stack);
