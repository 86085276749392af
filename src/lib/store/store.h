// Reading the store. Anyone may, with no lock: each of its files appears whole or not at all.
//
//   format               "1\n"
//   objects/DIGEST       a harness that is one file
//   objects/DIGEST.tree  a harness that is a tree
//   harnesses/NAME       its versions, the current one first: DIGEST SIZE INSTALLED RETIRED [ENTRY]
//
// The store's other folders are usher-admin's own, and no launch reads them.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"
#include "lib/base/paths.h"

#define STORE_FORMAT "1"
#define STORE_FORMAT_FILE PATH_STORE "/format"
#define STORE_OBJECTS PATH_STORE "/objects"
#define STORE_HARNESSES PATH_STORE "/harnesses"

enum {
    DIGEST_LENGTH = 64
};

struct version {
    char digest[DIGEST_LENGTH + 1];
    long long size;               // of the program
    long long installed, retired; // seconds since 1970; retired is 0 for the current version
    char *entry;                  // the program's path inside a tree; NULL for a file
};

// All zeros is a harness that is not installed.
struct versions {
    struct version *items; // the current one, the previous one, then those that await `prune`
    size_t count;
};

#define AUTO_VERSIONS __attribute__((cleanup(versions_clear)))

// Fails for a store that another release's rules apply to.
MUST_CHECK bool store_check_format(struct error *error);

MUST_CHECK bool store_read(const char *harness, struct versions *versions, struct error *error);
MUST_CHECK bool store_list(struct list *harnesses, struct error *error);

// The version's file or tree, and the file that is executed.
char *store_object(const struct version *version);
char *store_program(const struct version *version);

// The check that a launch can afford: the program is there, root's alone, and of the right size.
MUST_CHECK bool store_check_program(const struct version *version, struct error *error);

bool store_is_digest(const char *text);

// A relative path with no "..", "." or empty part, and no control character.
bool store_is_entry(const char *path);

// Appends a copy.
void versions_add(struct versions *versions, const struct version *version);

void versions_clear(struct versions *versions);
