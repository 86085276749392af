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
    if (ioctl(to, FICLONE, from) == 0)
        return true;
    for (;;) {
        ssize_t size = read(from, bytes, sizeof bytes);
        if (size <= 0)
            return size == 0;
        if (!write_all(to, bytes, (size_t)size))
            return false;
    }
}

bool copy_file(int from, const char *to, mode_t mode, struct error *error) {
    AUTO_CLOSE int fd = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || !copy_bytes(from, fd))
        return cannot_write(to, error);
    if (fchmod(fd, mode) != 0 || fsync(fd) != 0)
        return cannot_write(to, error);
    return true;
}

// Whether a link at this depth stays in the tree. Its target may have ".." only at the start, so
// that it climbs through real folders alone. Any link on the way down has passed this test too.
static bool stays_inside(const char *target, int depth) {
    AUTO_FREE char *fenced = text_format("/%s/", target);
    const char *rest = fenced;
    if (*target == '/')
        return false;
    while (text_starts(rest, "/../") || text_starts(rest, "/./")) {
        if (text_starts(rest, "/../"))
            depth--;
        rest = strchr(rest + 1, '/');
    }
    return depth > 0 && !strstr(rest, "/../");
}

// Why the item cannot be copied, or NULL. `target` is NULL unless it is a link.
static const char *find_fault(const struct copying *copying, const struct tree_item *item,
                              const char *target) {
    const struct stat *status = &item->status;
    if (strpbrk(item->path, "\t\n") || (target && strpbrk(target, "\t\n")))
        return "has a tab or a line break in its name";
    if (target && !stays_inside(target, item->depth))
        return "is a link that could lead out of the tree";
    if (!target && !S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode))
        return "is not a file, a folder or a link";
    if (S_ISDIR(status->st_mode) && item->depth == TREE_MAX_DEPTH)
        return "is a folder too deep";
    if (status->st_ino == copying->top.st_ino && status->st_dev == copying->top.st_dev)
        return "is the copy that is being made";
    return NULL;
}

static bool write_item(struct copying *copying, const struct tree_item *item, int file,
                       const char *target, struct error *error) {
    AUTO_FREE char *to = text_format("%s%s", copying->to, item->path);
    if (file >= 0)
        return copy_file(file, to, item->status.st_mode & S_IXUSR ? 0755 : 0644, error);
    if (target)
        return symlink(target, to) == 0 ? true : cannot_write(to, error);
    if (mkdir(to, 0700) != 0 || chmod(to, 0755) != 0)
        return cannot_write(to, error);
    if (item->depth == 0 && stat(to, &copying->top) != 0)
        return cannot_write(to, error);
    return true;
}

static bool copy_item(void *context, const struct tree_item *item, struct error *error) {
    struct copying *copying = context;
    mode_t mode = item->status.st_mode;
    AUTO_FREE char *target = S_ISLNK(mode) ? file_link_target(item->folder, item->name) : NULL;
    const char *name = item->depth > 0 ? item->path + 1 : item->name;
    const char *fault = find_fault(copying, item, target);
    if (fault)
        return error_set(error, ERROR_USAGE, "%s %s; take it out of the tree", name, fault);
    AUTO_CLOSE int file = S_ISREG(mode) ? tree_open_file(item) : -1;
    if (S_ISREG(mode) && file < 0)
        return error_set(error, ERROR_SYSTEM, "cannot read %s: %m; check its mode", name);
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
    for (;;) {
        ssize_t size = read(one, ours, CHUNK);
        if (size <= 0)
            return size == 0;
        if (read(other, theirs, CHUNK) != size || memcmp(ours, theirs, (size_t)size) != 0)
            return false;
    }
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
    if (lstat(path, &twin.status) != 0)
        return false;
    mode_t differing_bits = mode ^ twin.status.st_mode;
    if (differing_bits & (S_IFMT | S_IXUSR | S_IWOTH))
        return false;
    if (S_ISLNK(mode))
        return same_target(item, &twin);
    if (S_ISDIR(mode)) {
        if (!as_many_names(item, &twin))
            comparison->has_more = true;
        return true;
    }
    if (twin.status.st_uid != geteuid())
        return false; // a hard link to the original is no copy
    return twin.status.st_size == item->status.st_size && same_bytes(item, &twin);
}

enum likeness copy_compare(const char *original, const char *copy) {
    struct comparison comparison = {.copy = copy};
    struct error unused;
    if (!tree_walk(AT_FDCWD, original, has_twin, NULL, &comparison, &unused))
        return COPY_DIFFERS;
    return comparison.has_more ? COPY_HAS_MORE : COPY_IS_SAME;
}
