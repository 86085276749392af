#include "enter/runtime_dir.h"

#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/text.h"

#include <sys/stat.h>

#define VARIABLE "XDG_RUNTIME_DIR"
#define USUAL_PARENT "/run/user/"

static bool is_own_folder(const char *path) {
    struct stat folder;
    return stat(path, &folder) == 0 && S_ISDIR(folder.st_mode) && folder.st_uid == getuid();
}

// An image may name a folder that its command makes. Those in /run/user are made by a login.
static bool is_yet_to_be_made(const char *path) {
    if (text_starts(path, USUAL_PARENT) || text_starts(path, "/var" USUAL_PARENT))
        return false;
    return access(path, F_OK) != 0 && errno == ENOENT;
}

static bool may_stay(const char *path) {
    if (!path || *path != '/')
        return false;
    return is_own_folder(path) || is_yet_to_be_made(path);
}

void runtime_dir_settle(struct list *env) {
    if (may_stay(env_get(env, VARIABLE)))
        return;
    AUTO_FREE char *usual = text_format(USUAL_PARENT "%u", getuid());
    if (is_own_folder(usual))
        env_set(env, VARIABLE, usual);
    else
        env_unset(env, VARIABLE);
}
