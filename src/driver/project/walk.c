#include "driver/project/walk.h"

#include "driver/project/share.h"
#include "driver/tree_empty.h"
#include "lib/base/cleanup.h"
#include "lib/protocol/report.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

// `fd` stays -1 if the folder is missing.
static bool share_and_report(const char *folder, bool only_folders, int *fd, struct error *error) {
    struct stat top;
    // Anyone can call the driver.
    if (!folder || getuid() == 0)
        return error_set(error, ERROR_USAGE, "this is no member's walk; see usher project --help");
    *fd = open(folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (*fd < 0 && errno == ENOENT)
        return true;
    if (*fd < 0 || fstat(*fd, &top) != 0)
        return error_cannot(error, "open", folder);
    struct share share = {.gid = top.st_gid, .only_folders = only_folders};
    share_tree(&share, *fd, ".", folder);
    if (share.has_changed)
        report(RECORD_PROVISIONED, "");
    for (size_t i = 0; i < share.left.count; i++)
        report(RECORD_LEFT, share.left.items[i]);
    list_clear(&share.left);
    return true;
}

bool walk_share_project(const char *folder, struct error *error) {
    AUTO_CLOSE int fd = -1;
    return share_and_report(folder, false, &fd, error);
}

// This member's folders are shared first, so that the next can reach their own below them.
bool walk_empty_project(const char *folder, struct error *error) {
    AUTO_CLOSE int fd = -1;
    if (!share_and_report(folder, true, &fd, error))
        return false;
    if (fd < 0)
        return true;
    struct tree_left left = tree_empty(fd, folder, TREE_KEEP_MODES);
    AUTO_FREE char *first = left.first;
    if (left.count > 0)
        return error_set(error, ERROR_FILES_LEFT,
                         "no member can delete %s: %s (%zu left in all); as root, remove it or its "
                         "folder, and repeat",
                         first, strerror(left.cause), left.count);
    return true;
}
