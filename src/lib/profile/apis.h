// The model apis that the broker serves, as a profile and a run's environment know them.
#pragma once

#include "lib/base/name.h"

#include <stdbool.h>

#define API_NAMES "anthropic, openai or gemini"

// The variables in which programs usually find this api's key and address, ending with NULL. NULL
// for an unknown api.
const char *const *api_variables(const char *api);

// `text` with ${BROKER_URL} and ${BROKER_TOKEN} filled in.
char *api_fill_in(const char *text, const char *url, const char *token);

bool api_uses_token(const char *text);
