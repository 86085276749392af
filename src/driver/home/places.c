#include "driver/home/places.h"

#include "driver/blocked.h"
#include "driver/folder.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/paths.h"
#include "lib/base/prefixes.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/protocol/report.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>

enum {
    MOST_ASIDE = 9,        // so that a copy which keeps changing cannot fill the disk
    LOCK_WAIT_MS = 240000, // another launch may be copying a large tree to a slow home
    LOCK_RETRY_MS = 5,
    LOCK_ATTEMPTS = 10,
};

struct places places_of(const char *harness, const char *home) {
    return (struct places){
        .harness = harness,
        .home = home,
        .binaries = text_format("%s" PATH_BINARIES_IN_HOME, home),
        .binary = text_format("%s" PATH_BINARIES_IN_HOME "/%s", home, harness),
        .wrappers = text_format("%s" PATH_WRAPPERS_IN_HOME, home),
        .wrapper = text_format("%s" PATH_WRAPPERS_IN_HOME "/%s", home, harness),
        .own = text_format("%s" PATH_BINARIES_IN_HOME "/.%s", home, harness),
    };
}

void places_clear(struct places *places) {
    free(places->binaries);
    free(places->binary);
    free(places->wrappers);
    free(places->wrapper);
    free(places->own);
}

// A link to a folder is followed, with the member's own rights: people keep ~/.local elsewhere.
static enum fault check_folder(const char *path) {
    struct stat status;
    if (lstat(path, &status) != 0)
        return errno == ENOENT ? FAULT_MISSING : FAULT_NOT_A_FOLDER;
    if (S_ISLNK(status.st_mode) && stat(path, &status) != 0)
        return FAULT_NOT_A_FOLDER;
    if (!S_ISDIR(status.st_mode))
        return FAULT_NOT_A_FOLDER;
    if (status.st_uid != geteuid())
        return FAULT_NOT_OWNED;
    return status.st_mode & S_IWOTH ? FAULT_WORLD_WRITABLE : FAULT_NONE;
}

enum fault places_check_folders(const struct places *places, const char *folder, char **where) {
    for (size_t length = strlen(places->home); prefixes_next(folder, &length);) {
        AUTO_FREE char *path = allocated(strndup(folder, length));
        enum fault fault = check_folder(path);
        if (fault == FAULT_MISSING)
            break;
        if (fault != FAULT_NONE) {
            *where = text_copy(path);
            return fault;
        }
    }
    return FAULT_NONE;
}

bool places_cannot_write(const char *path, struct error *error) {
    AUTO_BLOCKED struct blocked blocked = blocked_at(path);
    return error_set(error, ERROR_PROVISION_FAILED, "cannot write %s: %s; %s", blocked.path,
                     blocked.cause, blocked.remedy);
}

bool places_move_aside(const char *path, const char *beside, struct error *error) {
    for (int number = 1; number <= MOST_ASIDE; number++) {
        AUTO_FREE char *aside = text_format("%s~%d", beside, number);
        if (file_exists(aside))
            continue;
        if (rename(path, aside) != 0)
            return errno == ENOENT ? true : places_cannot_write(aside, error);
        AUTO_FREE char *notice =
            text_format("%s was not as usher left it, and is now %s", path, aside);
        report_notice(notice);
        return true;
    }
    errno = EEXIST;
    return error_set(error, ERROR_PROVISION_FAILED,
                     "%s is not as usher left it, and %s~1 to ~%d are taken; delete some of those",
                     path, beside, MOST_ASIDE);
}

static bool clear_way(const struct places *places, const char *path, mode_t type,
                      struct error *error) {
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    if ((status.st_mode & S_IFMT) == type && status.st_uid == geteuid())
        return true;
    return places_move_aside(path, places->binary, error);
}

static bool await_lock(int fd, const char *path, struct error *error) {
    long long end = process_clock_ms() + LOCK_WAIT_MS;
    while (flock(fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK || process_clock_ms() > end)
            return error_set(error, ERROR_PROVISION_FAILED,
                             "cannot lock %s: %m; end the process that holds it", path);
        poll(NULL, 0, LOCK_RETRY_MS);
    }
    return true;
}

static bool is_at(int fd, const char *path) {
    struct stat held;
    struct stat named;
    return fstat(fd, &held) == 0 && lstat(path, &named) == 0 && held.st_ino == named.st_ino;
}

enum attempt {
    LOCKED,
    TRY_AGAIN,
    FAILED,
};

static bool open_lock(const char *path, int *fd, struct error *error) {
    *fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (*fd < 0)
        return places_cannot_write(path, error);
    return true;
}

static enum attempt try_lock(const struct places *places, const char *path, int *fd,
                             struct error *error) {
    if (!clear_way(places, places->own, S_IFDIR, error))
        return FAILED;
    if (!folder_make(places->own, error))
        return TRY_AGAIN;
    if (!clear_way(places, path, S_IFREG, error))
        return FAILED;
    if (!open_lock(path, fd, error))
        return errno == ENOENT ? TRY_AGAIN : FAILED;
    if (!await_lock(*fd, path, error))
        return FAILED;
    if (is_at(*fd, path))
        return LOCKED;
    error_format(error, ERROR_PROVISION_FAILED, "%s keeps being deleted; end what deletes it",
                 path);
    return TRY_AGAIN;
}

// `provision --remove` deletes the lock and its folder, and whoever waited for it must start over.
int places_lock(const struct places *places, struct error *error) {
    AUTO_FREE char *path = text_format("%s/lock", places->own);
    enum attempt attempt = TRY_AGAIN;
    for (int count = 0; attempt == TRY_AGAIN && count < LOCK_ATTEMPTS; count++) {
        int fd = -1;
        attempt = try_lock(places, path, &fd, error);
        if (attempt == LOCKED)
            return fd;
        cleanup_fd(&fd);
    }
    return -1;
}
