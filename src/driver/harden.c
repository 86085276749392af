#include "driver/harden.h"

#include "default_filter.h"
#include "driver/filter.h"
#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/text.h"
#include "lib/protocol/protocol.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <unistd.h>

static bool compile_and_load(char *const *denied, enum network network) {
    scmp_filter_ctx filter = filter_build(seccomp_arch_native(), denied, network);
    if (!filter)
        return false;
    // Short of memory, libseccomp 2.5 can leave rules out of the filter and still report success.
    errno = 0;
    bool loaded = seccomp_load(filter) == 0 && errno != ENOMEM;
    seccomp_release(filter);
    return loaded;
}

static bool load_filter(const struct request *request) {
    static struct sock_filter usual[] = {DEFAULT_FILTER};
    static struct sock_filter listed[] = {LISTED_FILTER};
    enum network network = request->isolation.network;
    struct sock_fprog compiled = {DEFAULT_FILTER_LENGTH, usual};
    if (network == NETWORK_LISTED)
        compiled = (struct sock_fprog){LISTED_FILTER_LENGTH, listed};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return false;
    if (request->replaces_syscalls)
        return compile_and_load(request->deny_syscalls.items, network);
    if (compiled.len == 0) // a cross build, for a machine that compile_filter.c does not know
        return compile_and_load(filter_default_calls, network);
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &compiled, 0, 0) == 0;
}

// PAM has no say in what usher sets, such as the PATH in Ubuntu's /etc/environment, and the
// caller's value comes before PAM's.
static bool pam_may_set(const char *entry) {
    AUTO_FREE char *name = text_format("%.*s", (int)strcspn(entry, "="), entry);
    return !env_is_identity(name) && !getenv(name);
}

static void take_pams_variables(void) {
    char **kept = environ;
    for (char **entry = environ; *entry; entry++) {
        if (!text_starts(*entry, FROM_PAM))
            *kept++ = *entry;
        else if (pam_may_set(*entry + strlen(FROM_PAM)))
            *kept++ = *entry + strlen(FROM_PAM);
    }
    *kept = NULL;
}

bool harden(const struct request *request, struct error *error) {
    if (!load_filter(request))
        return error_set(
            error, ERROR_SYSTEM,
            "cannot load the seccomp filter; use a kernel and container that allow it");
    take_pams_variables();
    return true;
}
