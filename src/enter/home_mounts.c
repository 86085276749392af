#include "enter/home_mounts.h"

#include "enter/hand_over.h"
#include "enter/notice.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <mntent.h>
#include <sys/stat.h>

enum {
    OPEN_FOLDER = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC
};

enum folder_kind {
    FOLDER_USERS,
    FOLDER_PARENT,     // root's, inside a folder of the user's
    FOLDER_NEW_VOLUME, // a mount that is root's, closed to others, and empty
    FOLDER_OTHER,
};

static bool is_empty(int folder) {
    AUTO_LIST struct list names = {0};
    return file_list(folder, ".", &names) && names.count == 0;
}

static enum folder_kind kind_of(int folder, const struct account *account) {
    struct statx status;
    if (statx(folder, "", AT_EMPTY_PATH, STATX_UID | STATX_MODE, &status) != 0)
        return FOLDER_OTHER;
    if (status.stx_uid == account->uid)
        return FOLDER_USERS;
    bool kernel_tells_mounts = status.stx_attributes_mask & STATX_ATTR_MOUNT_ROOT;
    if (status.stx_uid != 0 || !kernel_tells_mounts)
        return FOLDER_OTHER;
    if (!(status.stx_attributes & STATX_ATTR_MOUNT_ROOT))
        return FOLDER_PARENT;
    bool is_shared = status.stx_mode & (S_IWGRP | S_IWOTH);
    return !is_shared && is_empty(folder) ? FOLDER_NEW_VOLUME : FOLDER_OTHER;
}

// Walks `names` down from the folder `above`, and follows no link. False after a warning.
static bool give_path(int above, const char *above_path, char *names,
                      const struct account *account) {
    const char *name = strsep(&names, "/");
    AUTO_FREE char *path = text_format("%s/%s", above_path, name);
    AUTO_CLOSE int folder = openat(above, name, OPEN_FOLDER);
    enum folder_kind kind = folder < 0 ? FOLDER_OTHER : kind_of(folder, account);
    if (kind == FOLDER_OTHER)
        return true;

    if (kind != FOLDER_USERS) {
        bool given = fchownat(folder, "", account->uid, account->gid, AT_EMPTY_PATH) == 0;
        // A volume that refuses may be read-only on purpose.
        if (!given && kind == FOLDER_PARENT) {
            struct error error;
            hand_over_explain(path, &error);
            notice("%s", error.message);
            return false;
        }
    }
    if (!names)
        return true;
    return give_path(folder, path, names, account);
}

void home_mounts_hand_over(const struct account *account) {
    AUTO_FREE char *path = realpath(account->home, NULL);
    if (!path)
        return;
    AUTO_CLOSE int home = open(path, OPEN_FOLDER);
    if (home < 0 || kind_of(home, account) != FOLDER_USERS)
        return;
    AUTO_FCLOSE FILE *mounts = fopen("/proc/self/mounts", "re");
    if (!mounts)
        return;

    AUTO_FREE char *prefix = text_format("%s/", path);
    for (struct mntent *mount = getmntent(mounts); mount; mount = getmntent(mounts)) {
        if (!text_starts(mount->mnt_dir, prefix))
            continue;
        if (!give_path(home, path, mount->mnt_dir + strlen(prefix), account))
            return;
    }
}
