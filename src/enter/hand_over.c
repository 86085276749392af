#include "enter/hand_over.h"

#include "enter/privilege.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/protocol/report.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdint.h>
#include <sys/stat.h>

enum {
    MAX_DEPTH = 1000, // each level holds a descriptor and a stack frame
    OPEN_FOLDER = O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC,
};

struct walk {
    const struct account *account;
    uint64_t mount;
    int depth;
    size_t skipped;
    struct error *error;
};

static const char *way_out(int cause) {
    if (cause == EPERM && !privilege_has(CAP_CHOWN))
        return "give the container CAP_CHOWN";
    if (cause == EACCES && !privilege_has(CAP_DAC_OVERRIDE))
        return "give the container CAP_DAC_OVERRIDE";
    if (cause == ENOTDIR || cause == ENOENT)
        return "name a folder that exists, by a path with no link in it";
    return "mount it writable by root, or set its owner from outside";
}

static bool cannot(const char *path, const char *name, struct error *error) {
    int cause = errno;
    return error_set(error, ERROR_SYSTEM, "cannot hand over '%s%s%s': %s; %s", path,
                     *name ? "/" : "", name, strerror(cause), way_out(cause));
}

int hand_over_open(const char *path, bool make, struct error *error) {
    AUTO_FREE char *names = text_copy(path);
    char *rest = NULL;
    int folder = open(*path == '/' ? "/" : *path ? "." : "", O_PATH | OPEN_FOLDER);
    for (const char *name = strtok_r(names, "/", &rest); name && folder >= 0;) {
        AUTO_CLOSE int above = folder;
        const char *next = strtok_r(NULL, "/", &rest);
        folder = openat(above, name, O_PATH | OPEN_FOLDER);
        if (folder < 0 && errno == ENOENT && make && mkdirat(above, name, next ? 0755 : 0700) == 0)
            folder = openat(above, name, O_PATH | OPEN_FOLDER);
        name = next;
    }
    if (folder < 0)
        cannot(path, "", error);
    return folder;
}

static bool look(int folder, const char *name, struct statx *file) {
    return statx(folder, name, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT,
                 STATX_TYPE | STATX_NLINK | STATX_UID | STATX_GID | STATX_INO | STATX_MNT_ID,
                 file) == 0;
}

static bool is_same(const struct statx *one, const struct statx *other) {
    return one->stx_ino == other->stx_ino && one->stx_dev_major == other->stx_dev_major &&
           one->stx_dev_minor == other->stx_dev_minor;
}

static bool is_theirs(const struct walk *walk, const struct statx *file) {
    return file->stx_uid == walk->account->uid && file->stx_gid == walk->account->gid;
}

static bool give(const struct walk *walk, int fd) {
    return fchownat(fd, "", walk->account->uid, walk->account->gid, AT_EMPTY_PATH) == 0;
}

// The links are counted by name while the file is held. Counted through the descriptor, a file
// outside would pass once its second name in here had been removed.
static bool give_file(struct walk *walk, int folder, const char *name) {
    struct statx held;
    struct statx named;
    AUTO_CLOSE int fd = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || !look(fd, "", &held) || !look(folder, name, &named))
        return false;
    if (is_same(&held, &named) && held.stx_mnt_id == walk->mount && named.stx_nlink == 1 &&
        !S_ISCHR(held.stx_mode) && !S_ISBLK(held.stx_mode))
        return give(walk, fd);
    walk->skipped++;
    return true;
}

static bool give_folder(struct walk *walk, int above, const char *name, const char *path);

// Here and below, what has vanished since it was listed is no failure.
static bool give_entry(struct walk *walk, int folder, const char *name, const char *path) {
    struct statx file;
    if (!look(folder, name, &file))
        return errno == ENOENT || cannot(path, name, walk->error);
    if (file.stx_mnt_id != walk->mount)
        return true;
    if (!S_ISDIR(file.stx_mode))
        return is_theirs(walk, &file) || give_file(walk, folder, name) || errno == ENOENT ||
               cannot(path, name, walk->error);
    if (walk->depth == MAX_DEPTH)
        return error_set(walk->error, ERROR_SYSTEM,
                         "cannot hand over folders more than %d deep; remove '%.200s'", MAX_DEPTH,
                         path);
    AUTO_FREE char *below = text_format("%s/%s", path, name);
    walk->depth++;
    bool done = give_folder(walk, folder, name, below);
    walk->depth--;
    return done;
}

static bool give_entries(struct walk *walk, DIR *listing, const char *path) {
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (!entry)
            return errno == 0 || cannot(path, "", walk->error);
        if (!text_is(entry->d_name, ".") && !text_is(entry->d_name, "..") &&
            !give_entry(walk, dirfd(listing), entry->d_name, path))
            return false;
    }
}

static bool give_folder(struct walk *walk, int above, const char *name, const char *path) {
    struct statx folder;
    int fd = openat(above, name, O_RDONLY | OPEN_FOLDER);
    if (fd < 0)
        return errno == ENOENT || cannot(path, "", walk->error);
    DIR *listing = allocated(fdopendir(fd));
    bool done = look(fd, "", &folder) || cannot(path, "", walk->error);
    if (done && folder.stx_mnt_id == walk->mount)
        done = give_entries(walk, listing, path) &&
               (is_theirs(walk, &folder) || give(walk, fd) || cannot(path, "", walk->error));
    closedir(listing);
    return done;
}

bool hand_over(int folder, const char *path, const struct account *account, struct error *error) {
    struct statx top;
    struct statx root;
    if (!look(folder, "", &top) || !look(AT_FDCWD, "/", &root))
        return cannot(path, "", error);
    if (is_same(&top, &root))
        return error_set(error, ERROR_USAGE, "'%s' is the root folder; name a folder below it",
                         path);
    // A device number would not show a bind mount.
    if (!(top.stx_mask & STATX_MNT_ID))
        return error_set(error, ERROR_SYSTEM,
                         "cannot tell the mounts in '%s' apart; use Linux 5.8 or later", path);
    struct walk walk = {.account = account, .mount = top.stx_mnt_id, .error = error};
    if (!give_folder(&walk, folder, ".", path))
        return false;
    AUTO_FREE char *notice = text_format("devices and files with several links keep their owner, "
                                         "%zu in '%s'; chown them yourself if that is safe",
                                         walk.skipped, path);
    if (walk.skipped > 0)
        report_notice(notice);
    return true;
}
