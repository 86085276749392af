#include "root/harden.h"

#include "default_filter.h"
#include "root/filter.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>

static bool load_filter(const struct rule *rule) {
    static struct sock_filter code[] = {DEFAULT_FILTER};
    const struct sock_fprog compiled = {DEFAULT_FILTER_LENGTH, code}; // empty in a cross build
    if (!rule->replaces_syscalls && compiled.len > 0)
        return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &compiled, 0, 0) == 0;
    scmp_filter_ctx filter =
        filter_build(rule->replaces_syscalls ? rule->deny_syscalls.items : filter_default_calls);
    // Short of memory, libseccomp 2.5 can leave rules out of the filter and still report success.
    errno = 0;
    return filter && seccomp_load(filter) == 0 && errno != ENOMEM;
}

bool harden(const struct rule *rule, struct error *error) {
    umask(rule->umask ? (mode_t)strtoul(rule->umask, NULL, 8) : POLICY_DEFAULT_UMASK);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || !load_filter(rule))
        return error_set(
            error, ERROR_SYSTEM,
            "cannot load the seccomp filter; use a kernel and container that allow it");
    return true;
}
