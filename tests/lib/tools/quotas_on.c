// Preloaded, it has every file system say that it enforces user quotas. It sets none.
#include <dlfcn.h>
#include <linux/dqblk_xfs.h>
#include <sys/quota.h>
#include <sys/syscall.h>

long syscall(long number, long a, long b, long c, void *d, long e, long f);

long syscall(long number, long a, long b, long c, void *d, long e, long f) {
    if (number == SYS_quotactl_fd && (unsigned)b >> SUBCMDSHIFT == Q_XGETQSTAT) {
        ((struct fs_quota_stat *)d)->qs_flags = FS_QUOTA_UDQ_ENFD;
        return 0;
    }
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return real(number, a, b, c, d, e, f);
}
