#include "broker/front/sandbox.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

// clang-format off
#define ARG_IS(index, value) {index, SCMP_CMP_EQ, value, 0}
#define ARG_HAS(index, bits) {index, SCMP_CMP_MASKED_EQ, bits, bits}
#define ARG_LACKS(index, bits) {index, SCMP_CMP_MASKED_EQ, bits, 0}
// clang-format on

// Some exist only on some architectures, and libseccomp leaves them out of the rest. A sanitizer
// needs sigaltstack.
static const int free_calls[] = {
    SCMP_SYS(accept4),       SCMP_SYS(brk),
    SCMP_SYS(clock_gettime), SCMP_SYS(clock_gettime64),
    SCMP_SYS(close),         SCMP_SYS(epoll_ctl),
    SCMP_SYS(epoll_pwait),   SCMP_SYS(epoll_wait),
    SCMP_SYS(exit_group),    SCMP_SYS(futex),
    SCMP_SYS(getrandom),     SCMP_SYS(getsockname),
    SCMP_SYS(madvise),       SCMP_SYS(mremap),
    SCMP_SYS(munmap),        SCMP_SYS(poll),
    SCMP_SYS(ppoll),         SCMP_SYS(read),
    SCMP_SYS(recv),          SCMP_SYS(recvfrom),
    SCMP_SYS(recvmsg),       SCMP_SYS(restart_syscall),
    SCMP_SYS(rt_sigreturn),  SCMP_SYS(send),
    SCMP_SYS(shutdown),      SCMP_SYS(sigaltstack),
    SCMP_SYS(write),
};

static const struct {
    int call;
    struct scmp_arg_cmp conditions[2]; // the second may be left out
} limited_calls[] = {
    {SCMP_SYS(mmap), {ARG_LACKS(2, PROT_EXEC)}},
    {SCMP_SYS(mmap2), {ARG_LACKS(2, PROT_EXEC)}},
    // With this flag, a send connects a socket that has been shut down.
    {SCMP_SYS(sendmsg), {ARG_LACKS(2, MSG_FASTOPEN)}},
    {SCMP_SYS(sendto), {ARG_LACKS(3, MSG_FASTOPEN)}},
    // Other commands could lock a file, or have signals sent.
    {SCMP_SYS(fcntl), {ARG_IS(1, F_GETFD)}},
    {SCMP_SYS(fcntl), {ARG_IS(1, F_SETFD)}},
    {SCMP_SYS(fcntl), {ARG_IS(1, F_GETFL)}},
    // The back gets clients' sockets from here, and one that blocks or lingers would stop it.
    {SCMP_SYS(fcntl), {ARG_IS(1, F_SETFL), ARG_HAS(2, O_NONBLOCK)}},
    {SCMP_SYS(setsockopt), {ARG_IS(1, IPPROTO_TCP)}},
};

static struct sock_filter program[BPF_MAXINSNS];
static unsigned short length;

static bool add_rules(scmp_filter_ctx filter) {
    for (size_t i = 0; i < COUNT(free_calls); i++)
        if (seccomp_rule_add(filter, SCMP_ACT_ALLOW, free_calls[i], 0) != 0)
            return false;
    for (size_t i = 0; i < COUNT(limited_calls); i++) {
        const struct scmp_arg_cmp *conditions = limited_calls[i].conditions;
        unsigned count = conditions[1].op ? 2 : 1;
        if (seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, limited_calls[i].call, count,
                                   conditions) != 0)
            return false;
    }
    return true;
}

static bool compile(scmp_filter_ctx filter) {
    AUTO_CLOSE int file = memfd_create("filter", MFD_CLOEXEC);
    if (file < 0 || !add_rules(filter) || seccomp_export_bpf(filter, file) != 0)
        return false;
    ssize_t size = pread(file, program, sizeof program, 0);
    if (size <= 0)
        return false;
    length = (unsigned short)((size_t)size / sizeof *program);
    return true;
}

bool sandbox_prepare(struct error *error) {
    scmp_filter_ctx filter = allocated(seccomp_init(SCMP_ACT_ERRNO(EPERM)));
    bool is_compiled = compile(filter);
    seccomp_release(filter);
    if (!is_compiled)
        return error_set(error, ERROR_SYSTEM,
                         "cannot make the front's seccomp filter: %m; allow the call memfd_create");
    return true;
}

bool sandbox_enter(void) {
    const struct sock_fprog filter = {.len = length, .filter = program};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return false;
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter, 0, 0) == 0;
}
