#include "enter/hand_over.h"

#include "enter/notice.h"
#include "enter/privilege.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdint.h>
#include <sys/stat.h>

enum {
    MAX_DEPTH = 1000, // each level holds a descriptor and a stack frame
    OPEN_FOLDER = O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC,
};

// The functions that take a walk return whether it goes on.
struct walk {
    const struct account *account;
    uint64_t mount;
    int depth;
    size_t skipped;
    enum hand_over_result result;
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

void hand_over_explain(const char *path, struct error *error) {
    int cause = errno;
    error_format(error, ERROR_SYSTEM, "cannot hand over '%.700s': %s; %s", path, strerror(cause),
                 way_out(cause));
}

static bool stop(struct walk *walk, const char *path) {
    bool denied = errno == EACCES || errno == EPERM;
    walk->result = denied ? HAND_OVER_DENIED : HAND_OVER_FAILED;
    hand_over_explain(path, walk->error);
    return false;
}

// What has vanished since it was listed is no failure.
static bool stop_unless_gone(struct walk *walk, const char *path) {
    if (errno == ENOENT)
        return true;
    return stop(walk, path);
}

static int open_or_make(int above, const char *name, mode_t mode) {
    int folder = openat(above, name, O_PATH | OPEN_FOLDER);
    if (folder >= 0 || errno != ENOENT)
        return folder;
    if (mkdirat(above, name, mode) != 0)
        return -1;
    return openat(above, name, O_PATH | OPEN_FOLDER);
}

// One name at a time, so that no link is followed.
static int open_top(const char *path, enum hand_over_mode mode) {
    AUTO_FREE char *names = text_copy(path);
    char *rest = NULL;
    errno = ENOENT;
    if (!*path)
        return -1;
    int folder = open(*path == '/' ? "/" : ".", O_PATH | OPEN_FOLDER);
    for (const char *name = strtok_r(names, "/", &rest); name && folder >= 0;) {
        AUTO_CLOSE int above = folder;
        const char *next = strtok_r(NULL, "/", &rest);
        if (mode == HAND_OVER_OR_MAKE)
            folder = open_or_make(above, name, next ? 0755 : 0700);
        else
            folder = openat(above, name, O_PATH | OPEN_FOLDER);
        name = next;
    }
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

// Of several refusals the last is reported. That is the top folder's, if it refused.
static void give(struct walk *walk, int fd, const char *path) {
    if (fchownat(fd, "", walk->account->uid, walk->account->gid, AT_EMPTY_PATH) == 0)
        return;
    walk->result = HAND_OVER_DENIED;
    hand_over_explain(path, walk->error);
}

// The links are counted by name while the file is held. Counted through the descriptor, a file
// outside would pass once its second name in here had been removed.
static bool give_file(struct walk *walk, int folder, const char *name, const char *path) {
    struct statx held;
    struct statx named;
    AUTO_CLOSE int fd = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || !look(fd, "", &held))
        return stop_unless_gone(walk, path);
    if (!look(folder, name, &named))
        return stop_unless_gone(walk, path);

    bool is_only_here =
        is_same(&held, &named) && held.stx_mnt_id == walk->mount && named.stx_nlink == 1;
    bool is_device = S_ISCHR(held.stx_mode) || S_ISBLK(held.stx_mode);
    if (is_only_here && !is_device)
        give(walk, fd, path);
    else
        walk->skipped++;
    return true;
}

static bool give_folder(struct walk *walk, int above, const char *name, const char *path);

static bool give_entry(struct walk *walk, int folder, const char *name, const char *path) {
    struct statx file;
    if (!look(folder, name, &file))
        return stop_unless_gone(walk, path);
    if (file.stx_mnt_id != walk->mount)
        return true;
    if (!S_ISDIR(file.stx_mode) && is_theirs(walk, &file))
        return true;
    if (!S_ISDIR(file.stx_mode))
        return give_file(walk, folder, name, path);

    if (walk->depth == MAX_DEPTH) {
        walk->result = HAND_OVER_FAILED;
        return error_set(walk->error, ERROR_SYSTEM,
                         "cannot hand over folders more than %d deep; remove '%.200s'", MAX_DEPTH,
                         path);
    }
    walk->depth++;
    bool goes_on = give_folder(walk, folder, name, path);
    walk->depth--;
    return goes_on;
}

static bool give_entries(struct walk *walk, DIR *listing, const char *path) {
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (!entry && errno != 0)
            return stop(walk, path);
        if (!entry)
            return true;
        if (text_is(entry->d_name, ".") || text_is(entry->d_name, ".."))
            continue;
        AUTO_FREE char *below = text_format("%s/%s", path, entry->d_name);
        if (!give_entry(walk, dirfd(listing), entry->d_name, below))
            return false;
    }
}

static bool give_listed_folder(struct walk *walk, DIR *listing, const char *path) {
    struct statx folder;
    if (!look(dirfd(listing), "", &folder))
        return stop(walk, path);
    if (folder.stx_mnt_id != walk->mount)
        return true;
    if (!give_entries(walk, listing, path))
        return false;
    if (!is_theirs(walk, &folder))
        give(walk, dirfd(listing), path);
    return true;
}

static bool give_folder(struct walk *walk, int above, const char *name, const char *path) {
    int fd = openat(above, name, O_RDONLY | OPEN_FOLDER);
    if (fd < 0)
        return stop_unless_gone(walk, path);
    DIR *listing = allocated(fdopendir(fd));
    bool goes_on = give_listed_folder(walk, listing, path);
    closedir(listing);
    return goes_on;
}

static bool check_top(const struct statx *top, const char *path, struct error *error) {
    struct statx root;
    if (!look(AT_FDCWD, "/", &root)) {
        hand_over_explain(path, error);
        return false;
    }
    if (is_same(top, &root))
        return error_set(error, ERROR_USAGE, "'%s' is the root folder; name a folder below it",
                         path);
    // A device number would not show a bind mount.
    if (!(top->stx_mask & STATX_MNT_ID))
        return error_set(error, ERROR_SYSTEM,
                         "cannot tell the mounts in '%s' apart; use Linux 5.8 or later", path);
    return true;
}

enum hand_over_result hand_over(const char *path, enum hand_over_mode mode,
                                const struct account *account, struct error *error) {
    struct walk walk = {.account = account, .result = HAND_OVER_DONE, .error = error};
    struct statx top;
    AUTO_CLOSE int folder = open_top(path, mode);
    if (folder < 0 || !look(folder, "", &top)) {
        stop(&walk, path);
        return walk.result;
    }
    if (!check_top(&top, path, error))
        return HAND_OVER_FAILED;

    walk.mount = top.stx_mnt_id;
    bool finished = give_folder(&walk, folder, ".", path);
    if (finished && walk.skipped > 0)
        notice("devices and files with several links keep their owner, %zu in '%s'; chown them "
               "yourself if that is safe",
               walk.skipped, path);
    return walk.result;
}
