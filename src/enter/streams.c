#include "enter/streams.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/name.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <termios.h>

static bool is_pipe(int fd) {
    struct statfs system;
    return fstatfs(fd, &system) == 0 && system.f_type == PIPEFS_MAGIC;
}

// Only in the direction in which it is open already. A root shell may be reading its commands from
// the same pipe, so the user must not gain the end that writes.
static void let_reopen(int fd) {
    struct stat pipe;
    bool reads = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY;
    mode_t added = reads ? S_IRGRP | S_IROTH : S_IWGRP | S_IWOTH;
    if (fstat(fd, &pipe) == 0)
        fchmod(fd, (pipe.st_mode & ACCESSPERMS) | added);
}

static void share(int fd, uid_t uid) {
    bool is_output = fd == STDOUT_FILENO || fd == STDERR_FILENO;
    bool is_own_terminal = fd <= STDERR_FILENO && tcgetsid(fd) == getpid();
    bool given = false;
    if (is_own_terminal || (is_output && is_pipe(fd)))
        given = fchown(fd, uid, (gid_t)-1) == 0;
    if (!given && is_pipe(fd))
        let_reopen(fd);
}

void streams_share(uid_t uid) {
    // Without /proc there are no such names to open.
    AUTO_LIST struct list numbers = {0};
    file_list(AT_FDCWD, "/proc/self/fd", &numbers);
    for (size_t i = 0; i < numbers.count; i++) {
        id_t fd;
        if (name_to_id(numbers.items[i], &fd))
            share((int)fd, uid);
    }
}
