#include "driver/folder.h"

#include "driver/blocked.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/prefixes.h"
#include "lib/base/text.h"

#include <sys/stat.h>

static bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

// Another launch may be making the same folder, so only the result counts.
static bool make_one(const char *path) {
    struct stat status;
    mode_t mask = umask(077);
    int cause = mkdir(path, 0700) == 0 ? 0 : errno;
    umask(mask);
    if (stat(path, &status) == 0) {
        errno = ENOTDIR;
        return S_ISDIR(status.st_mode);
    }
    // With EEXIST it is a link, and stat has said what is wrong with that.
    if (cause != 0 && cause != EEXIST)
        errno = cause;
    return false;
}

static bool cannot_make(const char *path, struct error *error) {
    AUTO_BLOCKED struct blocked blocked = blocked_at(path);
    return error_set(error, ERROR_BAD_HOME, "cannot make the folder %s: %s; %s", blocked.path,
                     blocked.cause, blocked.remedy);
}

bool folder_make(const char *path, struct error *error) {
    if (is_folder(path))
        return true;
    for (size_t length = 0; prefixes_next(path, &length);) {
        AUTO_FREE char *prefix = allocated(strndup(path, length));
        if (!is_folder(prefix) && !make_one(prefix))
            return cannot_make(path, error);
    }
    return true;
}

char *folder_nearest(const char *path) {
    size_t found = 0;
    if (file_exists(path))
        return text_copy(path);
    for (size_t length = 0; prefixes_next(path, &length); found = length) {
        AUTO_FREE char *prefix = allocated(strndup(path, length));
        if (!file_exists(prefix))
            break;
    }
    return allocated(strndup(path, found));
}

bool folder_has_no_room(int cause) {
    return cause == ENOSPC || cause == EDQUOT || cause == EROFS;
}

void folder_open_up(const char *home, const char *below) {
    AUTO_FREE char *path = text_format("%s%s", home, below);
    struct stat status;
    if (access(path, X_OK) == 0 || errno != EACCES)
        return;
    for (size_t length = strlen(home); prefixes_next(path, &length);) {
        AUTO_FREE char *folder = allocated(strndup(path, length));
        if (lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && !(status.st_mode & S_IXUSR))
            (void)chmod(folder, S_IRWXU); // one that is another's stays shut, and is named later
    }
}
