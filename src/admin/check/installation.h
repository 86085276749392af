// The programs, the PAM file, NSS and the store.
#pragma once

#include "admin/check/findings.h"

void installation_check(struct findings *findings);
