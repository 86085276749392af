// What the modules in usher's PAM file will do to a launch.
#pragma once

#include "admin/check/findings.h"

// What the checks of members' accounts need to know of it.
struct pam_facts {
    bool expires_accounts; // by the dates in the shadow file
    bool ages_passwords;   // it refuses an account whose password is too old
    bool makes_no_homes;
};

struct pam_facts pam_check(struct findings *findings);
