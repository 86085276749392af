// The fields of a request. Google takes file_data for fileData, and some servers ignore letter
// case, so names are compared without either.
#pragma once

#include "broker/api/api.h"

struct survey {
    const char *stored;   // the first thing that names a stored object, or NULL
    long long more_input; // tokens
};

// Looks at every field of the body, outside those that hold a tool's own data.
struct survey fields_survey(const struct api *api, json_t *body);

// Sets `value`, to NULL if there is none. Refuses an object that has the field in two spellings.
MUST_CHECK bool fields_find(json_t *object, const char *name, json_t **value, struct error *error);
