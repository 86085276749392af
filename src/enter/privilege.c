#include "enter/privilege.h"

#include "lib/base/env.h"
#include "lib/identity/become.h"
#include "lib/protocol/report.h"

#include <linux/capability.h>
#include <linux/magic.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <termios.h>
#include <unistd.h>

bool privilege_check_own_file(struct error *error) {
    static const char self[] = "/proc/self/exe";
    struct stat file;
    // The ids show the danger itself. The mode shows it to root too, who can mend it.
    if (getuid() != geteuid() || getgid() != getegid() ||
        (stat(self, &file) == 0 && file.st_mode & (S_ISUID | S_ISGID)) ||
        getxattr(self, "security.capability", NULL, 0) > 0)
        return error_set(error, ERROR_NOT_ALLOWED,
                         "usher-enter must not be setuid or setgid, or have file capabilities; "
                         "remove them, and use usher run -u to switch without being root");
    return true;
}

bool privilege_has(unsigned capability) {
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {0};
    struct __user_cap_header_struct self = {.version = _LINUX_CAPABILITY_VERSION_3};
    return syscall(SYS_capget, &self, held) == 0 &&
           held[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static bool bounding_set_is_empty(void) {
    int held = 0;
    for (unsigned long number = 0; held == 0; number++)
        held = prctl(PR_CAPBSET_READ, number, 0, 0, 0);
    return held < 0;
}

bool privilege_check_switch(const struct request *request, struct error *error) {
    if (getuid() != 0)
        return true;
    bool uid = privilege_has(CAP_SETUID);
    bool gid = privilege_has(CAP_SETGID);
    bool bounds = !request->no_new_privs || privilege_has(CAP_SETPCAP);
    return (uid && gid && bounds) ||
           error_set(error, ERROR_NOT_PRIVILEGED,
                     "cannot switch user without%s%s%s; add what is missing to the container's "
                     "capabilities, or start it as the user",
                     uid ? "" : " CAP_SETUID", gid ? "" : " CAP_SETGID",
                     bounds ? "" : " CAP_SETPCAP (for --no-new-privs)");
}

// Opening /dev/stdout checks the owner of what it leads to. Only what ends with the container is
// given away: a pipe, or a terminal whose session this process leads. A failure costs no more than
// that open, so it is not reported.
static void share_output(int fd, uid_t uid) {
    struct statfs system;
    bool is_pipe = fstatfs(fd, &system) == 0 && system.f_type == PIPEFS_MAGIC;
    if ((is_pipe || tcgetsid(fd) == getpid()) && fchown(fd, uid, (gid_t)-1) != 0 && is_pipe)
        fchmod(fd, 0622);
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
        report_notice("only root can empty the bounding set, so just no_new_privs is set; drop all "
                      "of the container's capabilities");
    return true;
}

bool privilege_drop(const struct request *request, const struct account *target, struct list *env,
                    struct error *error) {
    if (request->no_new_privs && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return error_set(error, ERROR_SYSTEM, "cannot set no_new_privs: %m; allow the call prctl");
    if (getuid() != 0)
        return stay(request, target, env, error);
    if (target->uid != 0) {
        share_output(STDOUT_FILENO, target->uid);
        share_output(STDERR_FILENO, target->uid);
    }
    return become_account(target, request->no_new_privs ? BECOME_NO_BOUNDING : 0, env, error);
}
