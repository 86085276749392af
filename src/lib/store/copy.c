#include "lib/store/copy.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/io.h"
#include "lib/base/text.h"
#include "lib/store/tree.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

enum {
    CHUNK = 256 * 1024
};

struct copying {
    const char *to;
    copy_rights *rights;
    struct stat top; // of the copy, once it is a folder
};

static bool cannot_write(const char *path, struct error *error) {
    return error_set(error, ERROR_SYSTEM, "cannot write %s: %m; check free space and quota", path);
}

static bool copy_bytes(int from, int to) {
    static char bytes[CHUNK];
    ssize_t size;
    if (ioctl(to, FICLONE, from) == 0)
        return true;
    while ((size = read(from, bytes, sizeof bytes)) > 0)
        if (!write_all(to, bytes, (size_t)size))
            return false;
    return size == 0;
}

bool copy_file(int from, const char *to, mode_t mode, struct error *error) {
    AUTO_CLOSE int fd = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return (fd >= 0 && copy_bytes(from, fd) && fchmod(fd, mode) == 0 && fsync(fd) == 0) ||
           cannot_write(to, error);
}

// With ".." at the start only, it climbs through real folders and then descends. Whatever links it
// meets on the way down have passed this same test.
static bool stays_inside(const char *target, int depth) {
    AUTO_FREE char *fenced = text_format("/%s/", target);
    const char *rest = fenced;
    for (; text_starts(rest, "/../") || text_starts(rest, "/./"); rest = strchr(rest + 1, '/'))
        depth -= text_starts(rest, "/../");
    return *target != '/' && depth > 0 && !strstr(rest, "/../");
}

static bool check_item(const struct copying *copying, const struct tree_item *item,
                       const char *target, struct error *error) {
    const struct stat *status = &item->status;
    const char *fault = NULL;
    if (strpbrk(item->path, "\t\n") || (target && strpbrk(target, "\t\n")))
        fault = "has a tab or a line break in its name";
    else if (target && !stays_inside(target, item->depth))
        fault = "is a link that could lead out of the tree";
    else if (!target && !S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode))
        fault = "is not a file, a folder or a link";
    else if (S_ISDIR(status->st_mode) && item->depth == TREE_MAX_DEPTH)
        fault = "is a folder too deep";
    else if (status->st_ino == copying->top.st_ino && status->st_dev == copying->top.st_dev)
        fault = "is the copy that is being made";
    return !fault || error_set(error, ERROR_USAGE, "%s %s; take it out of the tree",
                               item->path + (item->depth > 0), fault);
}

static bool write_item(struct copying *copying, const struct tree_item *item, int file,
                       const char *target, struct error *error) {
    AUTO_FREE char *to = text_format("%s%s", copying->to, item->path);
    if (file >= 0)
        return copy_file(file, to, item->status.st_mode & S_IXUSR ? 0755 : 0644, error);
    bool made = target ? symlink(target, to) == 0
                       : mkdir(to, 0700) == 0 && chmod(to, 0755) == 0 &&
                             (item->depth > 0 || stat(to, &copying->top) == 0);
    return made || cannot_write(to, error);
}

static bool copy_item(void *context, const struct tree_item *item, struct error *error) {
    struct copying *copying = context;
    mode_t mode = item->status.st_mode;
    AUTO_FREE char *target = S_ISLNK(mode) ? file_link_target(item->folder, item->name) : NULL;
    if (!check_item(copying, item, target, error))
        return false;
    AUTO_CLOSE int file = S_ISREG(mode) ? tree_open_file(item) : -1;
    if (S_ISREG(mode) && file < 0)
        return error_set(error, ERROR_SYSTEM, "cannot read %s: %m; check its mode",
                         item->depth > 0 ? item->path + 1 : item->name);
    if (copying->rights)
        copying->rights(true);
    bool written = write_item(copying, item, file, target, error);
    if (copying->rights)
        copying->rights(false);
    return written;
}

bool copy_tree(int folder, const char *name, const char *to, copy_rights *rights,
               struct error *error) {
    struct copying copying = {.to = to, .rights = rights};
    return tree_walk(folder, name, copy_item, NULL, &copying, error);
}

static bool same_bytes(const struct tree_item *item, const struct tree_item *twin) {
    static char ours[CHUNK];
    static char theirs[CHUNK];
    AUTO_CLOSE int one = tree_open_file(item);
    AUTO_CLOSE int other = tree_open_file(twin);
    ssize_t size;
    while ((size = read(one, ours, CHUNK)) > 0)
        if (read(other, theirs, CHUNK) != size || memcmp(ours, theirs, (size_t)size) != 0)
            return false;
    return size == 0;
}

static bool same_target(const struct tree_item *item, const struct tree_item *twin) {
    AUTO_FREE char *one = file_link_target(item->folder, item->name);
    AUTO_FREE char *other = file_link_target(twin->folder, twin->name);
    return one && other && text_is(one, other);
}

// Counting is enough, since the walk then looks for each of the original's names in the copy.
static bool as_many_names(const struct tree_item *item, const struct tree_item *twin) {
    AUTO_LIST struct list one = {0};
    AUTO_LIST struct list other = {0};
    return file_list(item->folder, item->name, &one) &&
           file_list(twin->folder, twin->name, &other) && one.count == other.count;
}

struct comparison {
    const char *copy;
    bool has_more;
};

static bool has_twin(void *context, const struct tree_item *item, struct error *unused) {
    struct comparison *comparison = context;
    AUTO_FREE char *path = text_format("%s%s", comparison->copy, item->path);
    struct tree_item twin = {.folder = AT_FDCWD, .name = path};
    mode_t mode = item->status.st_mode;
    (void)unused;
    if (lstat(path, &twin.status) != 0 ||
        (mode ^ twin.status.st_mode) & (S_IFMT | S_IXUSR | S_IWOTH))
        return false;
    if (S_ISREG(mode)) // a hard link to the original is no copy
        return twin.status.st_size == item->status.st_size && twin.status.st_uid == geteuid() &&
               same_bytes(item, &twin);
    if (S_ISDIR(mode) && !as_many_names(item, &twin))
        comparison->has_more = true;
    return S_ISDIR(mode) || same_target(item, &twin);
}

enum likeness copy_compare(const char *original, const char *copy) {
    struct comparison comparison = {.copy = copy};
    struct error unused;
    if (!tree_walk(AT_FDCWD, original, has_twin, NULL, &comparison, &unused))
        return COPY_DIFFERS;
    return comparison.has_more ? COPY_HAS_MORE : COPY_IS_SAME;
}
