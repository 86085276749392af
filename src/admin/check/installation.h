// The programs, NSS and the store.
#pragma once

#include "admin/check/findings.h"

// Adds to `harnesses` those in the store.
void installation_check(struct list *harnesses, struct findings *findings);
