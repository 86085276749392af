// What the admin's commands share: reading their command line, and printing.
#pragma once

#include "lib/base/list.h"
#include "lib/config/options.h"

#include <jansson.h>
#include <stdnoreturn.h>

struct admin_syntax {
    const char *command; // as in "usher install"
    const char *help;
    const char *letters;              // as for getopt, and with h
    const struct option *names;       // with --help as 'h'
    size_t fewest, most;              // operands
    void (*take)(void *, int option); // NULL where --help is the only option
};

// Options and operands may come in any order. Exits for --help and for bad usage.
void admin_parse(int argc, char **argv, const struct admin_syntax *syntax, void *context,
                 struct list *operands);

// Exits unless `name` can be a harness.
void admin_check_harness(const char *name);

// Each exits if stdout fails. admin_say escapes its line, and admin_print_json takes `value`.
PRINTF_LIKE(1) void admin_say(const char *form, ...);
void admin_print_json(json_t *value);

// {"code": ..., "message": ...}, or null for NULL.
json_t *admin_error_as_json(const struct error *error);

// Prints {"ok": ..., KEY: rows, "error": ...}, and takes `rows`. `error` is NULL for success.
void admin_print_rows(const char *key, json_t *rows, const struct error *error);

// Exits with the error's status. As JSON the error goes to stdout, with no rows under `key`.
noreturn void admin_fail(bool as_json, const char *key, const struct error *error);
