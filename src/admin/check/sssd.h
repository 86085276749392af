// SSSD can grant access by the PAM service's name, and has never heard of "usher".
#pragma once

#include "admin/check/findings.h"

// Notes each domain that refuses a service which the admin has not told it about.
void sssd_check(struct findings *findings);
