// What `usher check` has found. Each message names the place, the cause and the way out.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"

struct findings {
    struct list errors;   // usher refuses, or cannot work
    struct list warnings; // it works, but hardly as the admin meant
    struct list notes;    // what could not be looked at; no finding
};

#define findings_error(findings, ...) list_take(&(findings)->errors, text_format(__VA_ARGS__))
#define findings_warn(findings, ...) list_take(&(findings)->warnings, text_format(__VA_ARGS__))

// Keeps the error's message unless `passed`, which it gives back.
bool findings_unless(struct findings *findings, bool passed, const struct error *error);

// An error unless members can read `path`, or enter it, and enter each folder above it.
void findings_check_open(struct findings *findings, const char *path);

// Gives the exit status, and empties the lists.
int findings_print(struct findings *findings, bool as_json);
