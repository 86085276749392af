// The folders that a harness writes in: its state folders and, for a member, TMPDIR.
#pragma once

#include "driver/plan.h"

// Makes them, and moves the plan's TMPDIR out of a home that cannot hold it. A folder that there is
// no room for is left out with a notice, so that the member can still clean up.
MUST_CHECK bool needs_provide(struct plan *plan, const struct facts *facts, struct error *error);

// For a dry run: moves TMPDIR in the same way, and makes nothing.
void needs_foresee(struct plan *plan);

// Reports as faults those that the account cannot use.
void needs_survey(const struct profile *profile, const struct settings *settings,
                  const struct facts *facts, bool is_member);

// Tells the admin where a member's TMPDIR is, if it has moved for a reason that is no fault.
void needs_note_tmp(const struct settings *settings, const struct facts *facts);
