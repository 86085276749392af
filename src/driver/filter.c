#include "driver/filter.h"

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

// Kernel surface that is open without capabilities and that no coding CLI needs. Debuggers need
// ptrace, Kerberos keyctl, and the CLIs' own sandboxes mount and unshare, so those stay.
char *const filter_default_calls[] = {"bpf", "perf_event_open", "userfaultfd", "io_uring_setup",
                                      NULL};

// In a cross build, the filter is not for the machine that compiles it.
static bool set_machine(scmp_filter_ctx filter, uint32_t machine) {
    if (machine == seccomp_arch_native())
        return true;
    if (seccomp_arch_remove(filter, SCMP_ARCH_NATIVE) != 0)
        return false;
    return seccomp_arch_add(filter, machine) == 0;
}

// The kernel's other ways in on that machine. A call through one that is not listed is killed.
static bool add_architectures(scmp_filter_ctx filter, uint32_t machine) {
    if (machine == SCMP_ARCH_AARCH64)
        return seccomp_arch_add(filter, SCMP_ARCH_ARM) == 0;
    if (machine != SCMP_ARCH_X86_64)
        return true;
    if (seccomp_arch_add(filter, SCMP_ARCH_X86) != 0)
        return false;
    return seccomp_arch_add(filter, SCMP_ARCH_X32) == 0;
}

// Masked, since the kernel ignores the upper half of the request.
static bool deny_ioctl(scmp_filter_ctx filter, scmp_datum_t request) {
    return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ioctl), 1,
                            SCMP_A1(SCMP_CMP_MASKED_EQ, 0xffffffff, request)) == 0;
}

static bool deny_call(scmp_filter_ctx filter, const char *name) {
    int number = seccomp_syscall_resolve_name(name);
    return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), number, 0) == 0;
}

static bool is_namespaced(scmp_datum_t family) {
    return family == AF_UNIX || family == AF_INET || family == AF_INET6 || family == AF_NETLINK;
}

// As on a kernel without them. The last rule also takes in any number whose upper half is set.
static bool deny_other_families(scmp_filter_ctx filter, int call) {
    const uint32_t action = SCMP_ACT_ERRNO(EAFNOSUPPORT);
    for (scmp_datum_t family = 0; family < AF_NETLINK; family++) {
        if (is_namespaced(family))
            continue;
        if (seccomp_rule_add(filter, action, call, 1, SCMP_A0(SCMP_CMP_EQ, family, 0)) != 0)
            return false;
    }
    return seccomp_rule_add(filter, action, call, 1, SCMP_A0(SCMP_CMP_GT, AF_NETLINK, 0)) == 0;
}

// vsock, for one, leads to the hypervisor from any network. The two calls make sockets of a family
// that a filter cannot see.
static bool deny_other_networks(scmp_filter_ctx filter) {
    if (!deny_call(filter, "socketcall") || !deny_call(filter, "io_uring_setup"))
        return false;
    if (!deny_other_families(filter, SCMP_SYS(socket)))
        return false;
    return deny_other_families(filter, SCMP_SYS(socketpair));
}

static bool fill(scmp_filter_ctx filter, uint32_t machine, char *const *denied,
                 enum network network) {
    if (!set_machine(filter, machine) || !add_architectures(filter, machine))
        return false;
    if (!deny_ioctl(filter, TIOCSTI) || !deny_ioctl(filter, TIOCLINUX))
        return false;
    if (network == NETWORK_LISTED && !deny_other_networks(filter))
        return false;
    for (; denied && *denied; denied++)
        if (!deny_call(filter, *denied))
            return false;
    return true;
}

scmp_filter_ctx filter_build(uint32_t machine, char *const *denied, enum network network) {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (filter && fill(filter, machine, denied, network))
        return filter;
    seccomp_release(filter);
    return NULL;
}
