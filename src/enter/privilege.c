#include "enter/privilege.h"

#include "enter/notice.h"
#include "enter/streams.h"
#include "lib/base/env.h"
#include "lib/identity/become.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

bool privilege_check_own_file(struct error *error) {
    static const char self[] = "/proc/self/exe";
    struct stat file;
    // The ids show the danger itself. The mode shows it to root too, who can mend it.
    bool has_gained_ids = getuid() != geteuid() || getgid() != getegid();
    bool has_mode_bit = stat(self, &file) == 0 && file.st_mode & (S_ISUID | S_ISGID);
    bool has_capabilities = getxattr(self, "security.capability", NULL, 0) > 0;
    if (has_gained_ids || has_mode_bit || has_capabilities)
        return error_set(error, ERROR_NOT_ALLOWED,
                         "usher-enter must not be setuid or setgid, or have file capabilities; "
                         "remove them, and use usher run -u to switch without being root");
    return true;
}

bool privilege_has(unsigned capability) {
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {0};
    struct __user_cap_header_struct self = {.version = _LINUX_CAPABILITY_VERSION_3};
    if (syscall(SYS_capget, &self, held) != 0)
        return false;
    return held[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

// Reading fails past the last capability.
static bool bounding_set_is_empty(void) {
    int held = 0;
    for (unsigned long number = 0; held == 0; number++)
        held = prctl(PR_CAPBSET_READ, number, 0, 0, 0);
    return held < 0;
}

bool privilege_check_switch(const struct request *request, struct error *error) {
    if (getuid() != 0)
        return true;
    bool lacks_uid = !privilege_has(CAP_SETUID);
    bool lacks_gid = !privilege_has(CAP_SETGID);
    bool lacks_bounds = request->no_new_privs && !privilege_has(CAP_SETPCAP);
    if (!lacks_uid && !lacks_gid && !lacks_bounds)
        return true;
    return error_set(error, ERROR_NOT_PRIVILEGED,
                     "cannot switch user without%s%s%s; add what is missing to the container's "
                     "capabilities, or start it as the user",
                     lacks_uid ? " CAP_SETUID" : "", lacks_gid ? " CAP_SETGID" : "",
                     lacks_bounds ? " CAP_SETPCAP (for --no-new-privs)" : "");
}

// Podman hands the capabilities of --cap-add to a user who is not root, too. A backend that held
// CAP_SETUID could become anyone without asking usher. The bounding set stays, for usher-root.
static bool drop_held_capabilities(struct error *error) {
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    struct __user_cap_header_struct self = {.version = _LINUX_CAPABILITY_VERSION_3};
    if (syscall(SYS_capset, &self, none) != 0)
        return error_set(error, ERROR_SYSTEM,
                         "cannot drop capabilities: %m; allow the call capset");
    return true;
}

static bool stay(const struct request *request, const struct account *target, struct list *env,
                 struct error *error) {
    if (target->uid != getuid() || target->gid != getgid())
        return error_set(error, ERROR_NOT_PRIVILEGED,
                         "started as %u:%u, and only root can become %u:%u; start the container as "
                         "root, or add --setup to go on as whoever it is",
                         getuid(), getgid(), target->uid, target->gid);
    env_set(env, "HOME", target->home);
    env_set(env, "USER", target->name);
    env_set(env, "LOGNAME", target->name);
    if (request->no_new_privs && !bounding_set_is_empty())
        notice("only root can empty the bounding set, so just no_new_privs is set; drop all of the "
               "container's capabilities");
    return drop_held_capabilities(error);
}

bool privilege_drop(const struct request *request, const struct account *target, struct list *env,
                    struct error *error) {
    if (request->no_new_privs && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return error_set(error, ERROR_SYSTEM, "cannot set no_new_privs: %m; allow the call prctl");
    if (getuid() != 0)
        return stay(request, target, env, error);
    if (target->uid != 0)
        streams_share(target->uid);
    return become_account(target, request->no_new_privs ? BECOME_NO_BOUNDING : 0, env, error);
}
