// The fields of a request. Google takes file_data for fileData, and some servers ignore letter
// case, so names are compared without either.
#pragma once

#include "broker/api/api.h"

bool fields_are_same(const char *one, const char *other);

// The mark for this field with this value, or NULL.
const struct mark *fields_find_mark(const struct api *api, const char *name, const json_t *value);

// The first thing in the body that names a stored object, outside a tool's own data; or NULL.
const char *fields_find_stored(const struct api *api, json_t *body);

// Sets `value`, to NULL if there is none. Refuses an object that has the field in two spellings.
MUST_CHECK bool fields_find(json_t *object, const char *name, json_t **value, struct error *error);
