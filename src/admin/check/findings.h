// What `usher check` has found. Each message names the place, the cause and the way out.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"
#include "lib/base/text.h"

#include <jansson.h>

// Errors and warnings are the findings, and make the exit status 1. Notes never change it.
struct findings {
    struct list errors;   // usher refuses, or cannot work
    struct list warnings; // it works, but hardly as the admin meant
    struct list notes;    // worth knowing although launches may work, or could not be looked at
    json_t *started;      // the launches of -u that worked; NULL without that option
};

#define findings_error(findings, ...) list_take(&(findings)->errors, text_format(__VA_ARGS__))
#define findings_warn(findings, ...) list_take(&(findings)->warnings, text_format(__VA_ARGS__))
#define findings_note(findings, ...) list_take(&(findings)->notes, text_format(__VA_ARGS__))

// Adds the error's message, unless it is there already: one bad folder fails everything in it.
void findings_add_error(struct findings *findings, const struct error *error);

// Notes that only root can look at `what`.
void findings_note_unchecked(struct findings *findings, const char *what);

// An error, and false, unless only root can have written `path`. `exists` is as for trust_path.
bool findings_check_trust(struct findings *findings, const char *path, bool *exists);

// An error unless members can read `path`, or enter it, and enter each folder above it.
void findings_check_open(struct findings *findings, const char *path);

void findings_add_started(struct findings *findings, const char *member, const char *harness,
                          const char *output);

// The first few of `names` and how many more there are, so that one message can speak of thousands.
char *findings_name_some(const struct list *names);

// Gives the exit status, and empties the lists.
int findings_print(struct findings *findings, bool as_json);
