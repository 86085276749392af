// A process asks for a token. Only its uid and pid are the kernel's word, so all else is checked.
#pragma once

#include "broker/proxy/run.h"
#include "broker/visit.h"

// The answer, or NULL. If it has a token, `run` is filled in, and points into the visit.
MUST_CHECK json_t *registration_answer(struct visit *visit, struct run *run, struct error *error);
