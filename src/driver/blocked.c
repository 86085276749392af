#include "driver/blocked.h"

#include "driver/facts.h"
#include "driver/full_quota.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/prefixes.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
    KEPT_AT_EACH_END = 100, // bytes: a message holds up to three paths
    MOST_LINKS = 40,
};

struct blocker {
    char *path;
    char *link; // the link that leads to `path`, or NULL
    int cause;
};

static bool is_inside_a_character(const char *at) {
    return (*at & 0xc0) == 0x80;
}

char *blocked_shorten(const char *path) {
    size_t length = strlen(path);
    if (length <= 2 * (size_t)KEPT_AT_EACH_END + strlen("..."))
        return text_copy(path);
    int head = KEPT_AT_EACH_END;
    const char *tail = path + length - KEPT_AT_EACH_END;
    while (head > 0 && is_inside_a_character(path + head))
        head--;
    while (is_inside_a_character(tail))
        tail++;
    return text_format("%.*s...%s", head, path, tail);
}

static char *join(const char *folder, const char *path) {
    if (*path == '/')
        return text_copy(path);
    return text_format("%s/%s", text_is(folder, "/") ? "" : folder, path);
}

// The name that an admin would give to chmod.
static char *real_name(const char *path) {
    char *real = realpath(path, NULL);
    return real ? real : text_copy(path);
}

// Looks down the absolute `path` for the first step that fails. If that is a link, gives the path
// that it leads to. Otherwise fills in the blocker and gives NULL.
static char *walk(const char *path, struct blocker *blocker) {
    AUTO_FREE char *above = text_copy("/");
    for (size_t length = 0; prefixes_next(path, &length);) {
        AUTO_FREE char *step = allocated(strndup(path, length));
        struct stat status;
        if (stat(step, &status) == 0) {
            free(above);
            above = text_copy(step);
            continue;
        }
        int cause = errno;
        AUTO_FREE char *target = file_link_target(AT_FDCWD, step);
        if (target && cause != ELOOP) {
            free(blocker->link);
            blocker->link = text_copy(step);
            return join(above, target);
        }
        // A missing step that could not be made is the fault of the folder above it.
        bool is_missing = cause == ENOENT && blocker->cause == ENOENT;
        blocker->path = is_missing || cause == ELOOP ? text_copy(step) : real_name(above);
        return NULL;
    }
    blocker->path = real_name(path);
    return NULL;
}

static struct blocker find_blocker(const char *path, int cause) {
    struct blocker blocker = {.cause = cause};
    if (cause == ENAMETOOLONG || !*path)
        return blocker;
    AUTO_FREE char *cwd = getcwd(NULL, 0);
    char *next = join(cwd ? cwd : ".", path);
    for (int links = 0; next && links < MOST_LINKS; links++) {
        AUTO_FREE char *current = next;
        next = walk(current, &blocker);
    }
    free(next);
    return blocker;
}

static char *describe(const struct blocker *blocker) {
    const char *reason = strerror(blocker->cause);
    struct stat status;
    if (!blocker->path)
        return text_copy(reason);
    AUTO_FREE char *where = blocked_shorten(blocker->path);
    if (blocker->cause == EACCES && stat(blocker->path, &status) == 0) {
        AUTO_FREE char *owner = facts_name_of(status.st_uid);
        return text_format("%s at %s, which is %s's and has mode %04o", reason, where, owner,
                           status.st_mode & ALLPERMS);
    }
    if (!blocker->link)
        return text_format("%s at %s", reason, where);
    AUTO_FREE char *link = blocked_shorten(blocker->link);
    return text_format("%s at %s, where the link %s leads", reason, where, link);
}

static char *suggest(int cause, const char *path) {
    const char *user = getenv("USER");
    switch (cause) {
    case EACCES:
        return text_format("let %.80s use that folder", user ? user : "this account");
    case ENOENT:
        return text_copy("create it");
    case ENOTDIR:
        return text_copy("move that file away");
    case ELOOP:
        return text_copy("repair that link");
    case ENAMETOOLONG:
        return text_copy("shorten it");
    case EROFS:
        return text_copy("mount it read-write");
    case ENOSPC:
        return text_copy("delete some files");
    case EDQUOT:
        return full_quota_remedy(path);
    default:
        return text_copy("check that folder and its file system");
    }
}

struct blocked blocked_at(const char *path) {
    int cause = errno;
    struct blocker blocker = find_blocker(path, cause);
    struct blocked blocked = {blocked_shorten(path), describe(&blocker), suggest(cause, path)};
    free(blocker.path);
    free(blocker.link);
    errno = cause;
    return blocked;
}

void blocked_clear(struct blocked *blocked) {
    free(blocked->path);
    free(blocked->cause);
    free(blocked->remedy);
}
