#include "lib/config/trust.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <limits.h>
#include <sys/stat.h>

enum {
    MAX_LINKS = 16
};

static bool trust(const char *path, int links, bool *exists, struct error *error) {
    for (size_t end = 1, parent = 0;; parent = end, end += 1 + strcspn(path + end + 1, "/")) {
        AUTO_FREE char *prefix = text_format("%.*s", (int)end, path);
        char target[PATH_MAX] = "";
        struct stat status;
        if (lstat(prefix, &status) != 0) {
            if (errno != ENOENT || !exists)
                return error_set(error, ERROR_BAD_CONFIG,
                                 "cannot use %s: %m; restore it or reinstall usher", prefix);
            *exists = false;
            return true;
        }
        if (S_ISLNK(status.st_mode)) {
            // A link that leads nowhere is a fault, and must not read as "no such config".
            if (links == MAX_LINKS || readlink(prefix, target, sizeof target - 1) < 0)
                return error_set(error, ERROR_BAD_CONFIG, "cannot follow %s; repair it", prefix);
            AUTO_FREE char *next = *target == '/'
                                       ? text_copy(target)
                                       : text_format("%.*s/%s", (int)parent, path, target);
            if (!trust(next, links + 1, NULL, error))
                return false;
        } else if (status.st_uid != 0 || status.st_mode & (S_IWGRP | S_IWOTH)) {
            return error_set(error, ERROR_BAD_CONFIG,
                             "%s is %s; as root, run chown root and chmod go-w on it", prefix,
                             status.st_uid ? "not owned by root" : "writable by others than root");
        }
        if (!path[end])
            return true;
    }
}

bool trust_path(const char *path, bool *exists, struct error *error) {
    if (exists)
        *exists = true;
    return trust(path, 0, exists, error);
}
