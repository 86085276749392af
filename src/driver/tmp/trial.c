#include "driver/tmp/trial.h"

#include "driver/full_quota.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>

#define DRAFT "%s/.usher-XXXXXX"

enum {
    FEWEST_BYTES = 1024 * 1024,
    FEWEST_INODES = 64,
    ZFS_MAGIC = 0x2fc12fc1,
};

// These have every kind of file, so that a launch need not try each.
static bool is_complete(const struct statfs *system) {
    static const unsigned types[] = {EXT4_SUPER_MAGIC,      XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                     F2FS_SUPER_MAGIC,      TMPFS_MAGIC,     NFS_SUPER_MAGIC,
                                     OVERLAYFS_SUPER_MAGIC, ZFS_MAGIC};
    for (size_t i = 0; i < COUNT(types); i++)
        if ((unsigned)system->f_type == types[i])
            return true;
    return false;
}

// A total of zero means that the file system keeps no such count.
static bool is_nearly_full(const struct statfs *system) {
    unsigned long long bytes = system->f_bavail * (unsigned long long)system->f_frsize;
    return (system->f_blocks > 0 && bytes < FEWEST_BYTES) ||
           (system->f_files > 0 && system->f_ffree < FEWEST_INODES);
}

// A file with no name changes nothing in the folder, and cannot be left behind.
static int open_scratch(const char *folder, char **name) {
    int fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (fd >= 0 || errno != EOPNOTSUPP)
        return fd;
    *name = text_format(DRAFT, folder);
    return mkostemp(*name, O_CLOEXEC);
}

// Under a limit of zero, a write would kill this process in any folder.
static bool write_a_byte(int fd) {
    struct rlimit size;
    if (getrlimit(RLIMIT_FSIZE, &size) == 0 && size.rlim_cur == 0)
        return true;
    return write(fd, "", 1) == 1;
}

// Gives 0 or the errno value. NFS tells of a quota only when the file is closed.
static int try_writing(const char *folder) {
    AUTO_FREE char *name = NULL;
    int fd = open_scratch(folder, &name);
    if (fd < 0)
        return errno;
    int cause = write_a_byte(fd) ? 0 : errno;
    if (close(fd) != 0)
        cause = errno;
    if (name)
        unlink(name);
    return cause;
}

static bool can_make(const char *name, mode_t type) {
    int result = type == S_IFLNK ? symlink(".", name) : mknod(name, type | S_IRWXU, 0);
    if (result == 0)
        unlink(name);
    return result == 0;
}

static unsigned try_kinds_of_file(const char *folder) {
    AUTO_FREE char *name = text_format(DRAFT, folder);
    int fd = mkostemp(name, O_CLOEXEC);
    unsigned lacks = 0;
    if (fd < 0)
        return LACKS_PROGRAMS | LACKS_SPECIAL_FILES;
    if (fchmod(fd, S_IRWXU) != 0 || access(name, X_OK) != 0)
        lacks |= LACKS_PROGRAMS;
    close(fd);
    unlink(name);
    if (!can_make(name, S_IFLNK) || !can_make(name, S_IFIFO) || !can_make(name, S_IFSOCK))
        lacks |= LACKS_SPECIAL_FILES;
    return lacks;
}

struct trial trial_of(const char *folder) {
    struct statfs system;
    if (statfs(folder, &system) != 0)
        return (struct trial){LACKS_WRITING, errno};
    int cause = try_writing(folder);
    if (cause == 0 && is_nearly_full(&system))
        cause = ENOSPC;
    if (cause == 0 && full_quota_leaves_under(folder, FEWEST_BYTES, FEWEST_INODES))
        cause = EDQUOT;
    if (cause != 0)
        return (struct trial){LACKS_WRITING, cause};
    unsigned lacks = is_complete(&system) ? 0 : try_kinds_of_file(folder);
    if (system.f_flags & ST_NOEXEC)
        lacks |= LACKS_PROGRAMS;
    return (struct trial){.lacks = lacks};
}
