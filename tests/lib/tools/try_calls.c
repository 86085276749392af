// A harness that tries what a member must not be able to do, and then becomes the probe with the
// errors as its arguments. The calls' own arguments are wrong, so that none has any effect.
#include <errno.h>
#include <linux/keyctl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int cause(long result) {
    return result < 0 ? errno : 0;
}

int main(int argc, char **argv) {
    char denied[64];
    char key[64];
    snprintf(denied, sizeof denied, "denied=%d,%d,%d,%d,%d,%d", cause(ioctl(-1, TIOCSTI, NULL)),
             cause(ioctl(-1, TIOCLINUX, NULL)), cause(syscall(SYS_bpf, -1, NULL, 0)),
             cause(syscall(SYS_perf_event_open, NULL, 0, 0, 0, -1L)),
             cause(syscall(SYS_userfaultfd, -1)), cause(syscall(SYS_io_uring_setup, 0, NULL)));
    long found = syscall(SYS_keyctl, KEYCTL_SEARCH, KEY_SPEC_SESSION_KEYRING, "user", "callers", 0);
    snprintf(key, sizeof key, "key=%s", found < 0 ? "hidden" : "found");
    if (argc == 2)
        execl(argv[1], argv[1], denied, key, NULL);
    return 1;
}
