// Whether a request has the provider reach other hosts for it, where the broker cannot see.
#pragma once

#include "broker/api/api.h"

// The words of provider_tools that the request needs, as a set of enum provider_tool.
unsigned outreach_find(const struct api *api, json_t *body);

// Some models search the web unasked, and their names say so.
unsigned outreach_of_model(const char *model);
