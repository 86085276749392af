// Whether the account can use the folders that a launch writes in. Each call changes nothing, and
// reports what it finds as faults.
#pragma once

#include <stdbool.h>

// A folder that is missing is sound if it can be made. Gives whether it is sound.
bool survey_folder(const char *path);

// The same for a state folder, and for all that is in it.
void survey_state_folder(const char *path, const char *user);

// The same for a folder that must be the account's own.
void survey_private_folder(const char *path);

// A file that need not exist, but must be the account's to write if it does.
void survey_file(const char *path);
