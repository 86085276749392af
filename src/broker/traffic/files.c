#include "broker/traffic/files.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/io.h"
#include "lib/base/text.h"
#include "lib/base/words.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#define LARGEST_FILE (4L * 1024 * 1024)

char *traffic_files_path(uid_t uid, bool is_refused) {
    return text_format(PATH_TRAFFIC "/%u.%s", uid, is_refused ? "refused" : "allowed");
}

// Several runs may find a file full at once. Only one may rename it, or a new and nearly empty one
// would replace it.
static void rotate(int fd, const char *path) {
    AUTO_FREE char *old = text_format("%s" TRAFFIC_OLD, path);
    struct stat opened;
    struct stat named;
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 || fstat(fd, &opened) != 0 || stat(path, &named) != 0)
        return;
    if (opened.st_ino == named.st_ino)
        (void)rename(path, old); // the next row tries again
}

static int open_to_append(const char *path) {
    const int flags = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC;
    int fd = open(path, flags, 0600);
    if (fd >= 0 || errno != ENOENT)
        return fd;
    if (mkdir(PATH_TRAFFIC, 0700) != 0 && errno != EEXIST)
        return -1;
    return open(path, flags, 0600);
}

bool traffic_files_append(uid_t uid, bool is_refused, const char *line) {
    AUTO_FREE char *path = traffic_files_path(uid, is_refused);
    AUTO_CLOSE int fd = open_to_append(path);
    if (fd < 0 || !write_all(fd, line, strlen(line)))
        return false;
    if (lseek(fd, 0, SEEK_CUR) >= LARGEST_FILE)
        rotate(fd, path);
    return true;
}

bool traffic_files_list_uids(struct list *uids) {
    if (!file_list(AT_FDCWD, PATH_TRAFFIC, uids))
        return errno == ENOENT;
    for (size_t i = 0; i < uids->count; i++)
        *strchrnul(uids->items[i], '.') = '\0';
    words_sort(uids);
    return true;
}

// A row begins with its time in milliseconds.
static time_t time_of_first_row(int fd) {
    char start[32] = "";
    if (read(fd, start, sizeof start - 1) <= 0)
        return time(NULL);
    return strtoll(start, NULL, 10) / 1000;
}

static void expire(const char *name, time_t before) {
    AUTO_FREE char *path = text_format(PATH_TRAFFIC "/%s", name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return;
    if (status.st_mtime < before)
        unlink(path);
    else if (!strstr(name, TRAFFIC_OLD) && time_of_first_row(fd) < before)
        rotate(fd, path);
}

void traffic_files_expire(void) {
    AUTO_LIST struct list names = {0};
    if (!file_list(AT_FDCWD, PATH_TRAFFIC, &names))
        return;
    for (size_t i = 0; i < names.count; i++)
        expire(names.items[i], time(NULL) - TRAFFIC_KEPT_SECONDS);
}
