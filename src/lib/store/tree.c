#include "lib/store/tree.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>

struct walk {
    tree_visitor *before, *after;
    void *context;
    struct error *error;
};

static bool cannot_read(const struct tree_item *item, struct error *error) {
    return error_set(error, ERROR_SYSTEM, "cannot read %s: %m; check its mode",
                     *item->path ? item->path + 1 : item->name);
}

static bool visit(const struct walk *walk, struct tree_item *item);

static bool descend(const struct walk *walk, const struct tree_item *item) {
    AUTO_LIST struct list names = {0};
    AUTO_CLOSE int folder =
        openat(item->folder, item->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0 || !file_list(folder, ".", &names))
        return cannot_read(item, walk->error);
    if (item->depth == TREE_MAX_DEPTH)
        return error_set(walk->error, ERROR_SYSTEM, "the tree is over %d folders deep; flatten it",
                         TREE_MAX_DEPTH);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = text_format("%s/%s", item->path, names.items[i]);
        struct tree_item below = {
            .path = path, .folder = folder, .name = names.items[i], .depth = item->depth + 1};
        if (!visit(walk, &below))
            return false;
    }
    return true;
}

static bool visit(const struct walk *walk, struct tree_item *item) {
    if (fstatat(item->folder, item->name, &item->status, AT_SYMLINK_NOFOLLOW) != 0)
        return cannot_read(item, walk->error);
    if (walk->before && !walk->before(walk->context, item, walk->error))
        return false;
    if (S_ISDIR(item->status.st_mode) && !descend(walk, item))
        return false;
    if (walk->after && !walk->after(walk->context, item, walk->error))
        return false;
    return true;
}

bool tree_walk(int folder, const char *name, tree_visitor *before, tree_visitor *after,
               void *context, struct error *error) {
    struct walk walk = {before, after, context, error};
    return visit(&walk, &(struct tree_item){.path = "", .folder = folder, .name = name});
}

int tree_open_file(const struct tree_item *item) {
    int fd =
        openat(item->folder, item->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0)
        return -1;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_ino == item->status.st_ino)
        return fd;
    close(fd);
    errno = ESTALE;
    return -1;
}

static bool remove_item(void *top, const struct tree_item *item, struct error *error) {
    int flags = S_ISDIR(item->status.st_mode) ? AT_REMOVEDIR : 0;
    if (unlinkat(item->folder, item->name, flags) != 0)
        return error_set(error, ERROR_SYSTEM, "cannot delete %s%s: %m; check its folder's mode",
                         (const char *)top, item->path);
    return true;
}

bool tree_remove(const char *path, struct error *error) {
    struct stat status;
    if (lstat(path, &status) != 0 && errno == ENOENT)
        return true;
    return tree_walk(AT_FDCWD, path, NULL, remove_item, (void *)path, error);
}
