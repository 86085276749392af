// The files in /etc/usher, each read as a launch would read it, but on past the first fault.
#pragma once

#include "admin/check/findings.h"
#include "lib/policy/policy.h"

// True if `policy` is whole.
bool config_check_policy(struct policy *policy, struct findings *findings);

// The same for a draft. It also notes if the draft could not be added to the installed policy.
bool config_check_draft(struct policy *policy, const char *draft, struct findings *findings);

// Adds to `harnesses` those whose profile names a program, and so need nothing from the store.
void config_check_profiles(struct list *harnesses, struct findings *findings);

void config_check_secrets(struct findings *findings);
