#include "driver/home/empty.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <sys/stat.h>

// Bounds stack and descriptors. A folder this deep is moved to the top, for the next pass.
#define MAX_DEPTH 64

struct pass {
    int home;
    bool has_moved;
    size_t left; // how many things could not be deleted
    char *first; // the first of them, and why
};

static void empty_folder(struct pass *pass, int folder, const char *path, int depth);

static void note_left(struct pass *pass, const char *path) {
    if (pass->left++ == 0)
        pass->first = text_format("%s: %m", path);
}

// Under its inode's number, which a name that the member chose beforehand may have too.
static bool move_to_top(struct pass *pass, int folder, const char *name, unsigned long long inode) {
    for (unsigned attempt = 0;; attempt++) {
        AUTO_FREE char *new_name = text_format(".deep-%llu-%u", inode, attempt);
        if (faccessat(pass->home, new_name, F_OK, AT_SYMLINK_NOFOLLOW) != 0)
            return renameat(folder, name, pass->home, new_name) == 0;
    }
}

// False, with errno, if the folder itself is the trouble.
static bool remove_folder(struct pass *pass, int folder, const char *name, const char *path,
                          const struct statx *status, int depth) {
    size_t left_before = pass->left;
    // Go's module cache, for one, is read-only. None of the member's processes is left to swap it.
    bool is_shut = status->stx_uid == getuid() && (status->stx_mode & S_IRWXU) != S_IRWXU;
    if (is_shut && fchmodat(folder, name, S_IRWXU, 0) != 0)
        return false;
    if (depth == MAX_DEPTH) {
        bool moved = move_to_top(pass, folder, name, status->stx_ino);
        pass->has_moved |= moved;
        return moved;
    }
    if (unlinkat(folder, name, AT_REMOVEDIR) == 0)
        return true;
    AUTO_CLOSE int inside = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (inside < 0)
        return false;
    empty_folder(pass, inside, path, depth + 1);
    return pass->left > left_before || unlinkat(folder, name, AT_REMOVEDIR) == 0;
}

static bool remove_entry(struct pass *pass, int folder, const char *name, const char *path,
                         int depth) {
    struct statx status;
    if (statx(folder, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, STATX_BASIC_STATS, &status) != 0)
        return errno == ENOENT;
    if (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) {
        errno = EBUSY;
        return false;
    }
    if (S_ISDIR(status.stx_mode))
        return remove_folder(pass, folder, name, path, &status, depth);
    return unlinkat(folder, name, 0) == 0;
}

static void empty_folder(struct pass *pass, int folder, const char *path, int depth) {
    AUTO_LIST struct list names = {0};
    if (!file_list(folder, ".", &names))
        note_left(pass, path);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *below = text_format("%s/%s", path, names.items[i]);
        if (!remove_entry(pass, folder, names.items[i], below, depth))
            note_left(pass, below);
    }
}

static bool open_home(const char *home, int *fd, struct error *error) {
    struct stat status;
    if (stat(home, &status) != 0)
        return errno == ENOENT ||
               error_set(error, ERROR_BAD_HOME, "cannot reach %s: %m; check its path", home);
    if (!S_ISDIR(status.st_mode) || status.st_uid != getuid())
        return error_set(error, ERROR_BAD_HOME,
                         "the member does not own their home %s; chown it to them", home);
    chmod(home, S_IRWXU);
    *fd = open(home, O_RDONLY | O_DIRECTORY);
    return *fd >= 0 || error_set(error, ERROR_BAD_HOME, "cannot open %s: %m; repair it", home);
}

bool empty_home(const char *home, struct error *error) {
    AUTO_CLOSE int fd = -1;
    // Anyone can call the driver.
    if (!home || getuid() == 0)
        return error_set(error, ERROR_USAGE, "this is no member's home; see usher member --help");
    if (!open_home(home, &fd, error))
        return false;
    struct pass pass = {.has_moved = fd >= 0};
    while (pass.has_moved) {
        free(pass.first);
        pass = (struct pass){.home = fd};
        empty_folder(&pass, fd, home, 0);
    }
    AUTO_FREE char *first = pass.first;
    if (pass.left > 0)
        return error_set(error, ERROR_FILES_LEFT,
                         "the member cannot delete %s (%zu left in all); as root, remove it or "
                         "its folder, and repeat",
                         first, pass.left);
    return true;
}
