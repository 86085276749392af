#include "driver/folder.h"

#include "lib/base/cleanup.h"
#include "lib/base/prefixes.h"
#include "lib/base/text.h"

#include <sys/stat.h>

static bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

// Another launch may be making the same folder, so only the result counts.
static bool make_one(const char *path, struct error *error) {
    mode_t mask = umask(077);
    int cause = mkdir(path, 0700) == 0 ? 0 : errno;
    umask(mask);
    if (is_folder(path))
        return true;
    if (cause == EEXIST)
        return error_set(error, ERROR_BAD_HOME, "%s is not a folder; move it away", path);
    return error_set(
        error, ERROR_BAD_HOME, "cannot make the folder %s: %s; %s", path, strerror(cause),
        cause == EROFS ? "mount the home read-write" : "check free space and who owns its parent");
}

bool folder_make(const char *path, struct error *error) {
    if (is_folder(path))
        return true;
    for (size_t length = 0; prefixes_next(path, &length);) {
        AUTO_FREE char *prefix = allocated(strndup(path, length));
        if (!is_folder(prefix) && !make_one(prefix, error))
            return false;
    }
    return true;
}
