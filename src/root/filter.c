#include "root/filter.h"

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/ioctl.h>

// Kernel surface that is open without capabilities and that no coding CLI needs. Debuggers need
// ptrace, Kerberos keyctl, and the CLIs' own sandboxes mount and unshare, so those stay.
char *const filter_default_calls[] = {"bpf", "perf_event_open", "userfaultfd", "io_uring_setup",
                                      NULL};

// The kernel's other ways in for this machine. A call through one that is not listed is killed.
static bool add_architectures(scmp_filter_ctx filter) {
    uint32_t native = seccomp_arch_native();
    if (native == SCMP_ARCH_X86_64)
        return !seccomp_arch_add(filter, SCMP_ARCH_X86) && !seccomp_arch_add(filter, SCMP_ARCH_X32);
    return native != SCMP_ARCH_AARCH64 || !seccomp_arch_add(filter, SCMP_ARCH_ARM);
}

// Masked, since the kernel ignores the upper half of the request.
static bool deny_ioctl(scmp_filter_ctx filter, scmp_datum_t request) {
    return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ioctl), 1,
                            SCMP_A1(SCMP_CMP_MASKED_EQ, 0xffffffff, request)) == 0;
}

scmp_filter_ctx filter_build(char *const *denied) {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    bool built = filter && add_architectures(filter) && deny_ioctl(filter, TIOCSTI) &&
                 deny_ioctl(filter, TIOCLINUX);
    for (; built && denied && *denied; denied++)
        built = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM),
                                 seccomp_syscall_resolve_name(*denied), 0) == 0;
    return built ? filter : NULL;
}
