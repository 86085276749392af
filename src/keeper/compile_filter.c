// Run by make, and not part of the keeper: writes the keeper's seccomp filter to stdout, in the
// target's byte order. In a cross build, the argument is the target's processor.
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// With the other names that they have on some machines. None changes an id, starts a program, makes
// a socket or traces a process. The last few are for the allocator, and for sanitizers.
static char allowed[] =
    "read write close close_range lseek _llseek getdents64 fstat fstat64 fstatat64 newfstatat "
    "statx "
    "recv recvfrom send sendto poll ppoll ppoll_time64 signalfd4 ioctl "
    "getpid kill pidfd_send_signal wait4 waitid rt_sigtimedwait rt_sigtimedwait_time64 "
    "clock_gettime clock_gettime64 getrusage restart_syscall exit exit_group "
    "brk mmap mmap2 munmap madvise getrandom sigaltstack";

// libseccomp's name for a processor, where it differs from configure's.
static const char *machine_name(const char *processor) {
    static const char *const names[][2] = {
        {"i?86", "x86"},        {"arm*", "arm"},    {"powerpc64le", "ppc64le"},
        {"powerpc64", "ppc64"}, {"powerpc", "ppc"}, {"mips64el", "mipsel64"},
        {"hppa", "parisc"}};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (fnmatch(names[i][0], processor, 0) == 0)
            return names[i][1];
    return processor;
}

static bool set_machine(scmp_filter_ctx filter, const char *processor) {
    uint32_t machine = seccomp_arch_resolve_name(machine_name(processor));
    if (!machine || seccomp_arch_remove(filter, SCMP_ARCH_NATIVE) != 0)
        return false;
    return seccomp_arch_add(filter, machine) == 0;
}

static bool add_rules(scmp_filter_ctx filter) {
    for (char *rest = allowed; rest;) {
        int call = seccomp_syscall_resolve_name(strsep(&rest, " "));
        if (seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 0) != 0)
            return false;
    }
    const unsigned changes = O_ACCMODE | O_CREAT | O_TRUNC;
    return seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(openat), 1,
                            SCMP_A2(SCMP_CMP_MASKED_EQ, changes, O_RDONLY)) == 0;
}

int main(int argc, char **argv) {
    // Any other call fails, and does not kill: a keeper that died would leave its run's processes.
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    if (filter && argc > 1 && !set_machine(filter, argv[1])) {
        fprintf(stderr, "libseccomp does not know the processor %s\n", argv[1]);
        return EXIT_FAILURE;
    }
    if (!filter || !add_rules(filter) || seccomp_export_bpf(filter, STDOUT_FILENO) != 0)
        return EXIT_FAILURE;
    seccomp_release(filter);
    return EXIT_SUCCESS;
}
