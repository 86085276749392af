// `usher member list` and `usher project list`. Each gives the exit status.
#pragma once

#include <stdbool.h>

int lists_members(bool as_json);
int lists_projects(bool as_json);
