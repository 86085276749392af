#include "lib/config/trust.h"

#include "lib/base/cleanup.h"
#include "lib/base/paths.h"
#include "lib/base/prefixes.h"
#include "lib/base/text.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>

#define distrust(error, ...) error_set(error, ERROR_BAD_CONFIG, __VA_ARGS__)
#define REMEDY "; as root, run chown root and chmod go-w on it"

#define MAX_LINKS 16

static bool trust_prefixes(const char *path, int links, bool *exists, struct error *error);

// A link that leads nowhere is a fault, and must not read as "no such config".
static bool trust_link(const char *link, int links, struct error *error) {
    char target[PATH_MAX] = "";
    if (links == MAX_LINKS || readlink(link, target, sizeof target - 1) < 0)
        return distrust(error, "cannot follow %s; repair it", link);
    int folder_length = *target == '/' ? 0 : (int)(strrchr(link, '/') + 1 - link);
    AUTO_FREE char *next = text_format("%.*s%s", folder_length, link, target);
    return trust_prefixes(next, links + 1, NULL, error);
}

static bool trust_entry(const char *path, int links, bool *exists, struct error *error) {
    struct stat status;
    if (lstat(path, &status) != 0) {
        if (errno != ENOENT || !exists)
            return distrust(error, "cannot use %s: %m; restore it or reinstall usher", path);
        *exists = false;
        return true;
    }
    if (S_ISLNK(status.st_mode))
        return trust_link(path, links, error);
    if (status.st_uid != 0)
        return distrust(error, "%s is not owned by root" REMEDY, path);
    if (status.st_mode & (S_IWGRP | S_IWOTH))
        return distrust(error, "%s is writable by others than root" REMEDY, path);
    return true;
}

static bool trust_prefixes(const char *path, int links, bool *exists, struct error *error) {
    for (size_t length = 0; prefixes_next(path, &length);) {
        AUTO_FREE char *prefix = allocated(strndup(path, length));
        if (!trust_entry(prefix, links, exists, error))
            return false;
    }
    return true;
}

bool trust_path(const char *path, bool *exists, struct error *error) {
    if (exists)
        *exists = true;
    return trust_prefixes(path, 0, exists, error);
}

bool trust_list(const char *folder, const char *pattern, struct list *files, struct error *error) {
    AUTO_FREE struct dirent **entries = NULL;
    bool exists;
    if (!trust_path(folder, &exists, error))
        return false;
    // No locale is ever set, so the order is that of the names' bytes.
    int count = exists ? scandir(folder, &entries, NULL, alphasort) : 0;
    if (count < 0)
        return distrust(error, "cannot list %s: %m; make it a folder", folder);
    for (int i = 0; i < count; i++) {
        if (fnmatch(pattern, entries[i]->d_name, FNM_PERIOD) == 0)
            list_take(files, text_format("%s/%s", folder, entries[i]->d_name));
        free(entries[i]);
    }
    return true;
}

bool trust_driver(struct error *error) {
    struct stat status;
    if (!trust_path(PATH_DRIVER, NULL, error))
        return false;
    if (stat(PATH_DRIVER, &status) != 0 || status.st_mode & (S_IRGRP | S_IROTH))
        return distrust(error, "members could trace " PATH_DRIVER "; as root, chmod 711 it");
    return true;
}
