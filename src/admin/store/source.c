#include "admin/store/source.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/identity/account.h"
#include "lib/protocol/report.h"
#include "lib/store/copy.h"
#include "lib/store/tree.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/fsuid.h>

enum {
    MAX_LINKS = 40,
    GID_NOBODY = 65534,
};

static struct account reader; // root, until the path meets another owner

struct trail {
    const char *path; // as it was typed
    char *rest;       // what is left to resolve
    int at;           // the folder reached so far, and in the end the source
    int links;
};

// These calls report no failure, so the ids are read back.
static void take_rights(bool as_root) {
    uid_t uid = as_root ? 0 : reader.uid;
    gid_t gid = as_root ? 0 : reader.gid;
    struct error error;
    setfsgid(gid);
    setfsuid(uid);
    if ((uid_t)setfsuid((uid_t)-1) == uid && (gid_t)setfsgid((gid_t)-1) == gid)
        return;
    error_format(&error, ERROR_NOT_PRIVILEGED,
                 "cannot read the source as uid %u; give root CAP_SETUID and CAP_SETGID", uid);
    report_failure(&error);
}

// An archive's files often belong to a uid that has no account here.
static bool become_reader(uid_t uid, struct error *error) {
    if (!account_find_uid(uid, &reader, error) || !account_load_groups(&reader, error))
        reader = (struct account){.uid = uid, .gid = GID_NOBODY};
    if (setgroups((size_t)reader.group_count, reader.groups) != 0)
        return error_set(error, ERROR_NOT_PRIVILEGED,
                         "cannot read the source as uid %u: %m; give root CAP_SETGID", uid);
    take_rights(false);
    return true;
}

static bool cannot_open(const struct trail *trail, struct error *error) {
    return error_set(error, ERROR_USAGE,
                     "cannot read %s as uid %u: %m; check the path, and that its first owner who "
                     "is not root can read it",
                     trail->path, reader.uid);
}

static void move_to(struct trail *trail, int fd) {
    cleanup_fd(&trail->at);
    trail->at = fd;
}

static bool follow(struct trail *trail, int link, uid_t owner, struct error *error) {
    AUTO_FREE char *target = file_link_target(link, "");
    AUTO_FREE char *rest = trail->rest;
    trail->rest = text_format("%s/%s", target ? target : "", rest);
    if (owner != 0 && owner != reader.uid)
        return error_set(error, ERROR_USAGE,
                         "%s leads through the files of two accounts; copy it to one of them",
                         trail->path);
    errno = ELOOP;
    if (!target || ++trail->links > MAX_LINKS)
        return cannot_open(trail, error);
    if (*target == '/')
        move_to(trail, open("/", O_PATH | O_CLOEXEC));
    return true;
}

// A file is opened before its owner's rights are taken: they could read it anyway, but may be
// unable to enter root's folder above it.
static bool step(struct trail *trail, const char *name, struct error *error) {
    struct tree_item item = {.folder = trail->at, .name = name};
    AUTO_CLOSE int next = openat(trail->at, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (next < 0 || fstat(next, &item.status) != 0)
        return cannot_open(trail, error);
    mode_t mode = item.status.st_mode;
    if (!S_ISLNK(mode))
        move_to(trail, S_ISREG(mode) ? tree_open_file(&item) : fcntl(next, F_DUPFD_CLOEXEC, 0));
    if (trail->at < 0)
        return cannot_open(trail, error);
    if (reader.uid == 0 && item.status.st_uid != 0 && !become_reader(item.status.st_uid, error))
        return false;
    return !S_ISLNK(mode) || follow(trail, next, item.status.st_uid, error);
}

static bool resolve(struct trail *trail, struct error *error) {
    for (;;) {
        AUTO_FREE char *whole = trail->rest;
        const char *start = whole + strspn(whole, "/");
        AUTO_FREE char *name = allocated(strndup(start, strcspn(start, "/")));
        trail->rest = text_copy(start + strlen(name));
        if (!*name)
            return true;
        if (!step(trail, name, error))
            return false;
    }
}

static bool copy_source(const struct trail *trail, bool is_tree, const char *to,
                        struct error *error) {
    struct stat status;
    if (fstat(trail->at, &status) != 0)
        return cannot_open(trail, error);
    if (S_ISDIR(status.st_mode) && !is_tree)
        return error_set(error, ERROR_USAGE, "%s is a folder; name its program with --entry",
                         trail->path);
    if (S_ISDIR(status.st_mode))
        return copy_tree(trail->at, ".", to, take_rights, error);
    if (is_tree)
        return error_set(error, ERROR_USAGE, "%s is not a folder; leave out --entry", trail->path);
    if (!S_ISREG(status.st_mode) || status.st_size == 0)
        return error_set(error, ERROR_USAGE, "%s is empty or not a file; name the program",
                         trail->path);
    take_rights(true);
    return copy_file(trail->at, to, 0755, error);
}

bool source_copy(const char *path, bool is_tree, const char *to, struct error *error) {
    // From the root, since the folders above the cwd have owners too.
    AUTO_FREE char *cwd = *path == '/' ? text_copy("") : getcwd(NULL, 0);
    struct trail trail = {.path = path, .at = -1};
    if (!cwd || !*path)
        return error_set(error, ERROR_USAGE, "cannot find '%s'; give its whole path", path);
    trail.rest = text_format("%s/%s", cwd, path);
    trail.at = open("/", O_PATH | O_CLOEXEC);
    bool copied = resolve(&trail, error) && copy_source(&trail, is_tree, to, error);
    take_rights(true);
    move_to(&trail, -1);
    free(trail.rest);
    return copied;
}
