// Telling a secret from a plain setting in the same .env file, for --redact.
#pragma once

#include <stdbool.h>

// False only where the name and the value together show it to be a setting.
bool env_secret_may_be(const char *name, const char *value);

// Whether the name is one of those that say who makes a commit.
bool env_secret_is_git_identity(const char *name);
