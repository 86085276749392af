#include "driver/tmp/spare.h"

#include "driver/folder.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <sys/stat.h>

bool spare_is_safe_in(const char *shared) {
    struct stat status;
    if (stat(shared, &status) != 0 || status.st_uid != 0)
        return false;
    return (status.st_mode & S_ISVTX) || !(status.st_mode & (S_IWGRP | S_IWOTH));
}

// Nobody else can make a folder with this owner and mode, but for one who mounts something there.
static bool is_private(const char *path, const char *shared) {
    struct stat status;
    struct stat around;
    if (lstat(path, &status) != 0 || stat(shared, &around) != 0)
        return false;
    return S_ISDIR(status.st_mode) && (status.st_mode & ACCESSPERMS) == S_IRWXU &&
           status.st_uid == geteuid() && status.st_dev == around.st_dev;
}

// One that an earlier launch made because the plain name was taken.
static char *find_renamed(const char *plain, const char *shared) {
    AUTO_FREE char *start = text_format("%s-", basename(plain));
    AUTO_LIST struct list names = {0};
    file_list(AT_FDCWD, shared, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = text_format("%s/%s", shared, names.items[i]);
        if (text_starts(names.items[i], start) && is_private(path, shared))
            return text_copy(path);
    }
    return NULL;
}

static char *make_holder(const char *plain, const char *shared) {
    AUTO_FREE char *renamed = text_format("%s-XXXXXX", plain);
    const char *made = plain;
    mode_t mask = umask(077);
    mkdir(plain, S_IRWXU); // another launch may be making it too, so only the result counts
    if (!is_private(plain, shared))
        made = mkdtemp(renamed);
    umask(mask);
    return made && is_private(made, shared) ? text_copy(made) : NULL;
}

static char *find_holder(const char *shared, bool make) {
    AUTO_FREE char *plain = text_format("%s/usher-tmp-%u", shared, geteuid());
    if (is_private(plain, shared))
        return text_copy(plain);
    char *renamed = file_exists(plain) ? find_renamed(plain, shared) : NULL;
    if (renamed)
        return renamed;
    return make ? make_holder(plain, shared) : text_copy(plain);
}

char *spare_find(const char *shared, bool make) {
    AUTO_FREE char *holder = find_holder(shared, make);
    struct error unused;
    if (!holder)
        return NULL;
    AUTO_FREE char *path = text_format("%s/tmp", holder);
    if (!make)
        return text_copy(path);
    if (!folder_make(path, &unused) || access(path, W_OK | X_OK) != 0)
        return NULL;
    // The host's own cleaner would delete an old, empty folder from under the run, and so free its
    // name for another member.
    utimensat(AT_FDCWD, path, NULL, 0);
    return text_copy(path);
}

void spare_list(struct list *paths) {
    static const char *const shared[] = {"/tmp", "/var/tmp", "/dev/shm"};
    for (size_t i = 0; i < COUNT(shared); i++) {
        AUTO_FREE char *holder = find_holder(shared[i], false);
        if (holder && is_private(holder, shared[i]))
            list_take(paths, text_format("%s/tmp", holder));
    }
}
