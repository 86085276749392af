// The files in /etc/usher, each read as a launch would read it, but on past the first fault.
#pragma once

#include "admin/check/findings.h"
#include "lib/policy/policy.h"

// True if `policy` is whole.
bool config_check_policy(struct policy *policy, struct findings *findings);

// Notes if a draft that is right by itself could not be added to the installed policy.
void config_check_clash(const char *draft, struct findings *findings);

void config_check_profiles(struct findings *findings);
void config_check_secrets(struct findings *findings);
