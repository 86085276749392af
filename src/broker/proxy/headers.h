// Which headers pass the broker. Any other could pick an account, a project or a method with the
// shared key, or tell a member about that key's account.
#pragma once

#include <stdbool.h>

bool headers_go_up(const char *name, const char *value);
bool headers_come_down(const char *name, const char *value);
