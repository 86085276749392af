// What will be executed. Making a plan touches nothing, so a dry run prints the real one.
#pragma once

#include "driver/request.h"
#include "driver/settings.h"

struct plan {
    struct list argv;     // the first is the program's path
    const char *launcher; // is executed in the program's place, and given all of argv; or NULL
    size_t first_arg;     // where the caller's arguments begin in it
    struct list env;
    struct list folders; // to be made 0700 first, where they are missing
    struct list secrets; // names only
    struct list hidden;  // with `redact`: the values that usher is to hide
    bool no_push, confine, redact;
    char *usual_tmp;      // TMPDIR, if that is usher's own folder in a member's home; else NULL
    const char *tmp;      // with `confine`
    struct list writable; // with `confine`: the cwd, `tmp` and the rest
    char *warning;        // NULL for none
};

// `cwd` is the folder that the run starts in.
MUST_CHECK bool plan_make(const struct request *request, const struct settings *settings,
                          const struct facts *facts, const char *program, const char *cwd,
                          struct plan *plan, struct error *error);

// Whether the caller or the profile asks for --confine.
bool plan_confines(const struct request *request, const struct settings *settings);

// Where a member's TMPDIR is, while their home can hold it.
char *plan_usual_tmp(const struct facts *facts);

// Puts `spare` wherever the plan has `usual_tmp`.
void plan_move_tmp(struct plan *plan, const char *spare);

// Makes each of the caller's arguments that is one of `originals`, or ends in "=" and one, name the
// item of `copies` in the same place instead.
void plan_name_copies(struct plan *plan, const struct list *originals, const struct list *copies);

// For one of `folders` that could not be made, and so cannot be made writable.
void plan_do_without(struct plan *plan, const char *folder);
