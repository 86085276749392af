// What lets a member's `npm install -g` and `pip install --user` put things in ~/.local.
#pragma once

#include "lib/base/list.h"

// Sets nothing that the environment, or the member's own config, has settled.
void installers_point_at_home(const char *home, struct list *env);
