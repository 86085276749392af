#include "admin/store/source.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/identity/account.h"
#include "lib/protocol/report.h"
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
    struct source *source; // its fd is the folder reached so far, and in the end the source
    char *rest;            // what is left of the path
    int links;
};

// These calls report no failure, so the ids are read back.
void source_use_rights(bool as_root) {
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
    source_use_rights(false);
    return true;
}

static bool cannot_open(const struct source *source, struct error *error) {
    if (errno == ENOENT || reader.uid == 0)
        return error_set(error, ERROR_USAGE, "cannot read %s: %m; check the path", source->path);
    return error_set(error, ERROR_USAGE,
                     "cannot read %s as uid %u, who owns a part of that path: %m; let that account "
                     "read it, or make a copy that is root's",
                     source->path, reader.uid);
}

static void move_to(struct source *source, int fd) {
    cleanup_fd(&source->folder);
    source->folder = source->fd;
    source->fd = fd;
}

static bool follow(struct trail *trail, int link, uid_t owner, struct error *error) {
    if (owner != 0 && owner != reader.uid)
        return error_set(error, ERROR_USAGE,
                         "%s leads through the files of two accounts; copy it to one of them",
                         trail->source->path);
    AUTO_FREE char *target = file_link_target(link, "");
    trail->links++;
    errno = ELOOP;
    if (!target || trail->links > MAX_LINKS)
        return cannot_open(trail->source, error);
    AUTO_FREE char *rest = trail->rest;
    trail->rest = text_format("%s/%s", target, rest);
    if (*target == '/')
        move_to(trail->source, open("/", O_PATH | O_CLOEXEC));
    return true;
}

// A file is opened before its owner's rights are taken: they could read it anyway, but may be
// unable to enter root's folder above it.
static bool step(struct trail *trail, const char *name, struct error *error) {
    struct source *source = trail->source;
    struct tree_item item = {.folder = source->fd, .name = name};
    AUTO_CLOSE int next = openat(source->fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (next < 0 || fstat(next, &item.status) != 0)
        return cannot_open(source, error);
    bool is_link = S_ISLNK(item.status.st_mode);
    if (S_ISREG(item.status.st_mode))
        move_to(source, tree_open_file(&item));
    else if (!is_link)
        move_to(source, fcntl(next, F_DUPFD_CLOEXEC, 0));
    if (source->fd < 0)
        return cannot_open(source, error);
    bool meets_first_owner = reader.uid == 0 && item.status.st_uid != 0;
    if (meets_first_owner && !become_reader(item.status.st_uid, error))
        return false;
    if (is_link)
        return follow(trail, next, item.status.st_uid, error);
    return true;
}

// Takes the first name off what is left of the path. It is empty at the end.
static char *take_name(struct trail *trail) {
    AUTO_FREE char *whole = trail->rest;
    const char *start = whole + strspn(whole, "/");
    size_t length = strcspn(start, "/");
    trail->rest = text_copy(start + length);
    return allocated(strndup(start, length));
}

static bool walk(struct trail *trail, struct error *error) {
    for (;;) {
        AUTO_FREE char *name = take_name(trail);
        if (!*name)
            break;
        if (!step(trail, name, error))
            return false;
    }
    if (fstat(trail->source->fd, &trail->source->status) != 0)
        return cannot_open(trail->source, error);
    return true;
}

// `start` becomes the source's.
static bool open_from(int start, const char *path, const char *shown, struct source *source,
                      struct error *error) {
    struct trail trail = {.source = source, .rest = text_copy(path)};
    source_close(source);
    source->path = text_copy(shown);
    source->fd = start;
    bool opened = walk(&trail, error);
    free(trail.rest);
    return opened;
}

bool source_open(const char *path, struct source *source, struct error *error) {
    // From the root, since the folders above the cwd have owners too.
    AUTO_FREE char *cwd = *path == '/' ? text_copy("") : getcwd(NULL, 0);
    if (!cwd || !*path)
        return error_set(error, ERROR_USAGE,
                         "cannot find '%s'; give the whole path of a program that is installed",
                         path);
    AUTO_FREE char *whole = text_format("%s/%s", cwd, path);
    return open_from(open("/", O_PATH | O_CLOEXEC), whole, path, source, error);
}

bool source_open_at(int folder, const char *path, struct source *source, struct error *error) {
    return open_from(fcntl(folder, F_DUPFD_CLOEXEC, 0), path, path, source, error);
}

void source_close(struct source *source) {
    free(source->path);
    cleanup_fd(&source->fd);
    cleanup_fd(&source->folder);
    *source = NO_SOURCE;
}
