#include "lib/base/cleanup.h"
#include "lib/runs/own_tmp.h"

bool own_tmp_exists(const struct account *member) {
    AUTO_FREE char *tmp = own_tmp_folder(OWN_TMP, member);
    AUTO_FREE char *var_tmp = own_tmp_folder(OWN_VAR_TMP, member);
    return access(tmp, F_OK) == 0 || access(var_tmp, F_OK) == 0;
}

// Until none is left, since a member can have one under each of the two names.
static bool remove_from(const char *parent, const struct account *member, struct error *error) {
    for (;;) {
        AUTO_FREE char *folder = own_tmp_folder(parent, member);
        if (access(folder, F_OK) != 0 && errno == ENOENT)
            return true;
        if (rmdir(folder) != 0)
            return error_set(error, ERROR_FILES_LEFT,
                             "cannot remove %s: %m; as root, remove it, and repeat", folder);
    }
}

bool own_tmp_remove(const struct account *member, struct error *error) {
    return remove_from(OWN_TMP, member, error) && remove_from(OWN_VAR_TMP, member, error);
}
