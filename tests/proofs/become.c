// become_account and become_keeper return true only with the ids that were asked for and no
// capability. The kernel here starts in any state. Each of its calls can fail, and can report
// success when it changed or wrote nothing, or only a part, in any mix.
//
// It is trusted for two things that no program could check: a number that a call returns or writes
// is true, and past CAP_AUDIT_READ, PR_CAPBSET_READ gives EINVAL only where the capabilities end.
//
// cbmc: --unwind 4 --unwindset empty_bounding_set.0:46,memcmp.0:25
#include "proofs/proof.h"

#include "lib/identity/become.c"

#include <stdarg.h>

enum {
    MOST_GROUPS = 3,
    MOST_CAPABILITIES = 44, // Linux 6 has 41
    IDS = 3,                // real, effective and saved
};

static struct kernel {
    id_t uids[IDS], gids[IDS];
    gid_t groups[MOST_GROUPS];
    int group_count;
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    uint64_t bounding;
    unsigned capabilities; // how many exist
    uid_t cwd_owner;
} kernel;

struct kernel nondet_kernel(void);
struct account nondet_account(void);

// Whether one part of a call takes effect, whatever the call goes on to report.
static bool acts(void) {
    return nondet_bool();
}

static int fail_or_return(int result) {
    if (nondet_bool())
        return result;
    errno = nondet_int();
    return -1;
}

static int set_ids(id_t held[IDS], const id_t wanted[IDS]) {
    for (int i = 0; i < IDS; i++)
        if (acts() && wanted[i] != (id_t)-1)
            held[i] = wanted[i];
    return fail_or_return(0);
}

static int get_ids(const id_t held[IDS], id_t *const ids[IDS]) {
    for (int i = 0; i < IDS; i++)
        if (acts())
            *ids[i] = held[i];
    return fail_or_return(0);
}

int setresuid(uid_t real, uid_t effective, uid_t saved) {
    return set_ids(kernel.uids, (id_t[]){real, effective, saved});
}

int setresgid(gid_t real, gid_t effective, gid_t saved) {
    return set_ids(kernel.gids, (id_t[]){real, effective, saved});
}

int getresuid(uid_t *real, uid_t *effective, uid_t *saved) {
    return get_ids(kernel.uids, (id_t *[]){real, effective, saved});
}

int getresgid(gid_t *real, gid_t *effective, gid_t *saved) {
    return get_ids(kernel.gids, (id_t *[]){real, effective, saved});
}

int setgroups(size_t count, const gid_t *groups) {
    if (acts())
        kernel.group_count = (int)count;
    for (size_t i = 0; i < count; i++)
        if (acts())
            kernel.groups[i] = groups[i];
    return fail_or_return(0);
}

int getgroups(int room, gid_t groups[]) {
    for (int i = 0; i < kernel.group_count && i < room; i++)
        if (acts())
            groups[i] = kernel.groups[i];
    return fail_or_return(kernel.group_count);
}

static int read_bounding(unsigned long number) {
    if (number >= kernel.capabilities) {
        errno = nondet_int();
        return -1;
    }
    int result = fail_or_return((int)(kernel.bounding >> number & 1));
    ASSUME(result >= 0 || errno != EINVAL || number <= CAP_AUDIT_READ);
    return result;
}

int prctl(int option, ...) {
    if (option == PR_SET_DUMPABLE)
        return fail_or_return(0);
    va_list values;
    va_start(values, option);
    unsigned long number = va_arg(values, unsigned long);
    va_end(values);
    if (option == PR_CAPBSET_READ)
        return read_bounding(number);
    PROVE(option == PR_CAPBSET_DROP, "this kernel knows each prctl");
    if (acts())
        kernel.bounding &= ~(1ULL << number);
    return fail_or_return(0);
}

// libcap-ng is not trusted at all: it leaves any capabilities.
int capng_apply(capng_select_t set) {
    struct kernel any = nondet_kernel();
    kernel.sets[0] = any.sets[0];
    kernel.sets[1] = any.sets[1];
    return nondet_int();
}

void capng_clear(capng_select_t set) {
}
void capng_setpid(int pid) {
}

long syscall(long number, ...) {
    PROVE(number == SYS_capget, "this kernel knows each system call");
    va_list values;
    va_start(values, number);
    (void)va_arg(values, struct __user_cap_header_struct *);
    struct __user_cap_data_struct *held = va_arg(values, struct __user_cap_data_struct *);
    va_end(values);
    for (int i = 0; i < _LINUX_CAPABILITY_U32S_3; i++)
        if (acts())
            held[i] = kernel.sets[i];
    return fail_or_return(0);
}

int chdir(const char *path) {
    kernel.cwd_owner = nondet_unsigned();
    return fail_or_return(0);
}

int chmod(const char *path, mode_t mode) {
    return fail_or_return(0);
}

int stat(const char *path, struct stat *status) {
    if (acts())
        status->st_uid = kernel.cwd_owner;
    return fail_or_return(0);
}

// The rest of usher.

void env_set(struct list *env, const char *name, const char *value) {
}
void error_format(struct error *error, enum error_code code, const char *form, ...) {
}

void *allocated(void *memory) {
    ASSUME(memory != NULL);
    return memory;
}

bool account_has_gid(const struct account *account, gid_t gid) {
    bool found = account->gid == gid;
    for (int i = 0; i < account->group_count; i++)
        found |= account->groups[i] == gid;
    return found;
}

// The claims.

static void boot(void) {
    kernel = nondet_kernel();
    ASSUME(kernel.group_count >= 0 && kernel.group_count <= MOST_GROUPS);
    ASSUME(kernel.capabilities > CAP_AUDIT_READ && kernel.capabilities <= MOST_CAPABILITIES);
    ASSUME(kernel.bounding >> kernel.capabilities == 0);
}

static void prove_ids(const struct account *real, const struct account *effective) {
    PROVE(kernel.uids[0] == real->uid && kernel.gids[0] == real->gid, "the real ids");
    PROVE(kernel.uids[1] == effective->uid && kernel.gids[1] == effective->gid,
          "the effective ids");
    PROVE(kernel.uids[2] == real->uid && kernel.gids[2] == real->gid, "the saved ids");
}

static void prove_no_capability(void) {
    for (int i = 0; i < _LINUX_CAPABILITY_U32S_3; i++)
        PROVE(!kernel.sets[i].permitted && !kernel.sets[i].effective && !kernel.sets[i].inheritable,
              "no capability");
}

static void prove_member(void) {
    gid_t groups[MOST_GROUPS];
    char home[] = {(char)nondet_int(), '\0'};
    struct account member = nondet_account();
    member.home = home;
    member.groups = groups;
    ASSUME(member.group_count >= 0 && member.group_count <= MOST_GROUPS);
    unsigned flags = nondet_unsigned();
    if (!become_account(&member, flags, NULL, NULL))
        return;
    REACHED("become_account returns true");
    prove_ids(&member, &member);
    PROVE(kernel.group_count == member.group_count, "as many groups as the member has");
    for (int i = 0; i < kernel.group_count; i++)
        PROVE(account_has_gid(&member, kernel.groups[i]), "only the member's groups");
    if (member.uid != 0)
        prove_no_capability();
    if (flags & BECOME_NO_BOUNDING)
        PROVE(kernel.bounding == 0, "an empty bounding set");
    if (flags & BECOME_AT_HOME)
        PROVE(kernel.cwd_owner == member.uid, "a working folder that the member owns");
}

static void prove_keeper(void) {
    struct account caller = nondet_account();
    struct account member = nondet_account();
    if (!become_keeper(&caller, &member, NULL))
        return;
    REACHED("become_keeper returns true");
    prove_ids(&caller, &member);
    prove_no_capability();
    PROVE(kernel.group_count == 0, "the keeper has no groups");
    PROVE(kernel.bounding == 0, "the keeper has an empty bounding set");
}

void prove(void) {
    boot();
    if (nondet_bool())
        prove_member();
    else
        prove_keeper();
}
