#include "lib/runs/quota.h"

#include <linux/dqblk_xfs.h>
#include <sys/quota.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BYTES_PER_FILE 16384 // as mkfs.ext4 gives out inodes

// QCMD shifts into the sign bit, so the command is unsigned.
static bool ask(int place, unsigned command, uid_t uid, void *data) {
    return syscall(SYS_quotactl_fd, place, QCMD(command, USRQUOTA), uid, data) == 0;
}

// In spite of the X for XFS, every file system answers this.
bool quota_is_enforced(int place) {
    struct fs_quota_stat state = {0};
    if (!ask(place, Q_XGETQSTAT, 0, &state))
        return false;
    return state.qs_flags & FS_QUOTA_UDQ_ENFD;
}

bool quota_set(int place, uid_t uid, unsigned long long bytes) {
    struct dqblk limits = {
        .dqb_bhardlimit = bytes / QIF_DQBLKSIZE,
        .dqb_ihardlimit = bytes / BYTES_PER_FILE,
        .dqb_valid = QIF_LIMITS,
    };
    return ask(place, Q_SETQUOTA, uid, &limits);
}

bool quota_get(int place, uid_t uid, struct quota *quota) {
    struct dqblk found = {0};
    if (!ask(place, Q_GETQUOTA, uid, &found))
        return false;
    *quota = (struct quota){
        .bytes = found.dqb_bhardlimit * QIF_DQBLKSIZE,
        .bytes_used = found.dqb_curspace,
        .files = found.dqb_ihardlimit,
        .files_used = found.dqb_curinodes,
    };
    return true;
}
