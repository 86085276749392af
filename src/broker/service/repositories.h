// The URLs at which this run has seen a git server. A fetch is a POST, and any other server could
// take that for a write, so `read` allows one only here.
#pragma once

#include <stdbool.h>

// For the answer to git's first request, which lists the refs. `content_type` may be NULL.
void repositories_note_answer(const char *url, unsigned status, const char *content_type);

bool repositories_has(const char *url);
