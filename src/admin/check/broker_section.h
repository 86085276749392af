// What the sections of the broker's config have in common: files that it must read, and accounts.
#pragma once

#include "admin/check/findings.h"

#include <sys/types.h>

#define BROKER_ACCOUNT "usher-broker"

// `group` is the broker's, here and below. An error, and false, unless it can read this path of
// root's.
bool section_check_reach(const char *path, gid_t group, struct findings *findings);

// Notes it, if so.
bool section_is_shut_to_caller(const char *path, int mode, struct findings *findings);

// Either file may be NULL.
void section_check_files(const char *key_file, const char *ca_file, gid_t group,
                         struct findings *findings);

void section_check_account(const char *word, const char *place, struct findings *findings);

void section_check_accounts(const char *name, const char *place, const struct list *members,
                            const struct list *managers, struct findings *findings);
