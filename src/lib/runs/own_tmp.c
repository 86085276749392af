#include "lib/runs/own_tmp.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

// False if only another account has used the folder. It is root's, so only the owners
// of its entries can tell. None of them is opened or followed.
static bool may_take_over(const char *folder, uid_t uid) {
    DIR *listing = opendir(folder);
    if (!listing)
        return false;
    bool has_own = false;
    bool has_others = false;
    for (const struct dirent *entry; !has_own && (entry = readdir(listing));) {
        struct stat status;
        if (fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        has_own = status.st_uid == uid;
        has_others |= status.st_uid != 0 && !has_own;
    }
    closedir(listing);
    return has_own || !has_others;
}

// Named after both, so that a new account which is given an old name or uid starts afresh.
char *own_tmp_folder(const char *parent, const struct account *member) {
    AUTO_FREE char *by_usher = text_format("%s/%s:%u", parent, member->name, member->uid);
    AUTO_FREE char *by_pam_namespace = text_format("%s/%s", parent, member->name);
    bool is_only_one = access(by_pam_namespace, F_OK) == 0 && access(by_usher, F_OK) != 0;
    if (is_only_one && may_take_over(by_pam_namespace, member->uid))
        return text_copy(by_pam_namespace);
    return text_copy(by_usher);
}
