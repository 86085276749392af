// The part of file.h that no program needs as root.
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

char *file_expand_tilde(const char *path, const char *home) {
    if (text_is(path, "~") || text_starts(path, "~/"))
        return text_format("%s%s", home, path + 1);
    return text_copy(path);
}

bool file_exists(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0;
}

char *file_link_target(int folder, const char *name) {
    char target[PATH_MAX];
    ssize_t size = readlinkat(folder, name, target, sizeof target);
    return size < 0 ? NULL : allocated(strndup(target, (size_t)size));
}

bool file_is_within(const char *path, const char *folder) {
    size_t length = strlen(folder);
    if (!text_starts(path, folder))
        return false;
    return path[length] == '\0' || path[length] == '/' || text_is(folder, "/");
}
