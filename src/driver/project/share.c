#include "driver/project/share.h"

#include "driver/files/draft.h"
#include "driver/files/resolve.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/protocol/project.h"

#include <fnmatch.h>
#include <linux/openat2.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

enum {
    MAX_DEPTH = 256, // each level holds a descriptor
    MAX_NAMED = 100, // past these, only the first of each owner's
    MAX_LIST_OF_PACKS = 1 << 20,
    LARGEST_COPY_STEP = 1 << 30,
};

// Other members can swap any name at any time, so all is done through the one descriptor.
struct entry {
    int folder;
    const char *name, *path;
    int fd;     // O_PATH
    char *self; // its name under /proc
    struct stat status;
};

static void note_left(struct share *share, uid_t owner, const char *reason, const char *path) {
    AUTO_FREE char *start = text_format("%u ", owner);
    for (size_t i = 0; share->left.count >= MAX_NAMED && i < share->left.count; i++)
        if (text_starts(share->left.items[i], start))
            return;
    list_take(&share->left, text_format("%s%s:%s", start, reason, path));
}

// The group gets what the owner has. A setuid program would let the others act as its owner.
static mode_t shared_mode(const struct stat *status) {
    mode_t owners = status->st_mode & S_IRWXU;
    mode_t others = status->st_mode & S_IRWXO;
    if (S_ISDIR(status->st_mode))
        return PROJECT_FOLDER_MODE | others;
    return owners | owners >> 3 | others;
}

static bool has_acl(const struct entry *entry, const char *name) {
    return getxattr(entry->self, name, NULL, 0) > 0;
}

static bool hands_sharing_down(const struct entry *entry) {
    char acl[PROJECT_ACL_SIZE];
    ssize_t size = getxattr(entry->self, DEFAULT_ACL, acl, sizeof acl);
    return size == sizeof acl && memcmp(acl, PROJECT_ACL, sizeof acl) == 0;
}

static bool is_shared(const struct share *share, const struct entry *entry) {
    const struct stat *status = &entry->status;
    if (status->st_gid != share->gid || (status->st_mode & ALLPERMS) != shared_mode(status))
        return false;
    if (has_acl(entry, ACCESS_ACL)) // then the mode does not tell what the group may do
        return false;
    return !S_ISDIR(status->st_mode) || hands_sharing_down(entry);
}

static bool make_shared(const struct share *share, const struct entry *entry) {
    if (fchownat(entry->fd, "", (uid_t)-1, share->gid, AT_EMPTY_PATH) != 0)
        return false;
    if (has_acl(entry, ACCESS_ACL) && removexattr(entry->self, ACCESS_ACL) != 0)
        return false;
    if (chmod(entry->self, shared_mode(&entry->status)) != 0)
        return false;
    if (!S_ISDIR(entry->status.st_mode))
        return true;
    return setxattr(entry->self, DEFAULT_ACL, PROJECT_ACL, PROJECT_ACL_SIZE, 0) == 0;
}

static bool lists_packs(const struct entry *entry) {
    AUTO_FREE char *text = file_read(entry->self, MAX_LIST_OF_PACKS, NULL);
    return text && text_starts(text, "P pack-");
}

// A clone of a local repository links to these, and git never writes in them. The name alone would
// not do, since another member can rename a file.
static bool is_git_object(const struct entry *entry) {
    if (fnmatch("*/objects/info/packs", entry->path, 0) == 0)
        return lists_packs(entry);
    if (entry->status.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH))
        return false;
    return fnmatch("*/objects/[0-9a-f][0-9a-f]/*", entry->path, 0) == 0 ||
           fnmatch("*/objects/pack/*", entry->path, 0) == 0 ||
           fnmatch("*/objects/info/commit-graph*", entry->path, 0) == 0;
}

static bool copy_all(int from, int to) {
    ssize_t size = 1;
    while (size > 0)
        size = sendfile(to, from, NULL, LARGEST_COPY_STEP);
    return size == 0;
}

// The folder is shared by now, so the copy is too. The file that its other names have stays
// private.
static bool replace_with_copy(const struct entry *entry) {
    static struct draft draft; // its signal handler outlives this call
    AUTO_CLOSE int original = open(entry->self, O_RDONLY | O_CLOEXEC);
    if (original < 0)
        return false;
    bool replaced = draft_open(&draft, entry->folder, shared_mode(&entry->status)) &&
                    copy_all(original, draft.fd) && draft_commit(&draft, entry->name, true);
    int cause = errno;
    draft_close(&draft);
    errno = cause;
    return replaced;
}

// Gives the reason why it is not shared, or NULL.
static const char *share_entry(struct share *share, const struct entry *entry) {
    bool is_linked = S_ISREG(entry->status.st_mode) && entry->status.st_nlink > 1;
    if (is_shared(share, entry))
        return NULL;
    if (entry->status.st_uid != geteuid())
        return "only its owner can share it; as root, chown it to a member, and repeat";
    if (is_linked && !is_git_object(entry))
        return "it has another name, which may be in a home; put a copy in its place";
    if (is_linked ? !replace_with_copy(entry) : !make_shared(share, entry))
        return strerror(errno);
    share->has_changed = true;
    return NULL;
}

static int open_entry(int folder, const char *name) {
    const struct open_how how = {
        .flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
        .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV,
    };
    return (int)syscall(SYS_openat2, folder, name, &how, sizeof how);
}

static void visit(struct share *share, int folder, const char *name, const char *path, int depth);

// Gives the reason why it cannot be entered, or NULL.
static const char *visit_contents(struct share *share, const struct entry *entry, int depth) {
    AUTO_LIST struct list names = {0};
    if (depth == MAX_DEPTH)
        return "it is too deep; move it up";
    if (!file_list(entry->fd, ".", &names))
        return errno == ENOENT ? NULL : strerror(errno);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = text_format("%s/%s", entry->path, names.items[i]);
        visit(share, entry->fd, names.items[i], path, depth + 1);
    }
    return NULL;
}

static void visit(struct share *share, int folder, const char *name, const char *path, int depth) {
    AUTO_CLOSE int fd = open_entry(folder, name);
    struct entry entry = {.folder = folder, .name = name, .path = path, .fd = fd};
    if (fd < 0 || fstat(fd, &entry.status) != 0) {
        if (errno != ENOENT)
            note_left(share, 0, errno == EXDEV ? "it is a mount" : strerror(errno), path);
        return;
    }
    bool is_folder = S_ISDIR(entry.status.st_mode);
    // A link has no mode, and a socket or a FIFO leads to one member's process.
    if (!is_folder && (share->only_folders || !S_ISREG(entry.status.st_mode)))
        return;
    AUTO_FREE char *self = resolve_proc_path(fd);
    entry.self = self;
    const char *unshared = share_entry(share, &entry);
    if (unshared)
        note_left(share, entry.status.st_uid, unshared, path);
    const char *unvisited = is_folder ? visit_contents(share, &entry, depth) : NULL;
    if (unvisited && !unshared)
        note_left(share, entry.status.st_uid, unvisited, path);
}

void share_tree(struct share *share, int folder, const char *name, const char *path) {
    visit(share, folder, name, path, 0);
}
