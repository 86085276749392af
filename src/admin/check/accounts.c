#include "admin/check/accounts.h"

#include "admin/directory.h"
#include "lib/base/cleanup.h"
#include "lib/policy/suspension.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <time.h>

enum {
    SECONDS_A_DAY = 24 * 60 * 60,
    NEVER_IN_DAYS = 10000, // chage shows this many days or more as "never"
};

enum trouble {
    NO_TROUBLE,
    ACCOUNT_EXPIRED,
    PASSWORD_AGED,
    PASSWORD_AGEING,
    HOME_MISSING,
    HOME_UNUSABLE,
    HOME_OPEN,
    TROUBLE_COUNT
};

// The names go in place of %s.
static const struct {
    bool is_fault; // launches fail, and the admin can hardly have meant them to
    const char *message;
} troubles[TROUBLE_COUNT] = {
    [ACCOUNT_EXPIRED] = {false, "launches are refused for %s: the account has expired; if that is "
                                "not meant, run chage -E -1 MEMBER"},
    [PASSWORD_AGED] = {true, "launches are refused for %s: the password has expired; have it "
                             "changed, or run chage -M -1 -d -1 MEMBER"},
    [PASSWORD_AGEING] = {false, "password ageing will lock out %s, even where no password is set; "
                                "run chage -M -1 MEMBER for those who never log in"},
    [HOME_MISSING] = {true, "launches are refused for %s: the home is missing, and PAM makes none; "
                            "create it, or add pam_mkhomedir to usher's PAM file"},
    [HOME_UNUSABLE] = {true, "launches are refused for %s: the home is not a folder that they own; "
                             "correct its path and owner"},
    [HOME_OPEN] = {false, "other accounts can read in the home of %s, where a harness keeps "
                          "conversations and logins; chmod 700 it"},
};

// As pam_unix judges them.
static enum trouble judge_dates(const struct spwd *dates, const struct pam_facts *pam) {
    long today = time(NULL) / SECONDS_A_DAY;
    if (!dates || !pam->expires_accounts)
        return NO_TROUBLE;
    if (dates->sp_expire >= 0 && dates->sp_expire <= today)
        return ACCOUNT_EXPIRED;
    if (!pam->ages_passwords)
        return NO_TROUBLE;
    if (dates->sp_lstchg == 0) // "must be changed at the next login"
        return PASSWORD_AGED;
    if (dates->sp_max < 0)
        return NO_TROUBLE;
    if (dates->sp_lstchg > 0 && today - dates->sp_lstchg > dates->sp_max)
        return PASSWORD_AGED;
    return dates->sp_max < NEVER_IN_DAYS ? PASSWORD_AGEING : NO_TROUBLE;
}

// Until someone enters it, a home of the automounter's is an empty folder of root's.
static bool awaits_mount(const char *home) {
    AUTO_CLOSE int fd = open(home, O_PATH | O_CLOEXEC);
    struct statfs mount;
    return fd >= 0 && fstatfs(fd, &mount) == 0 && mount.f_type == AUTOFS_SUPER_MAGIC;
}

// To enter is enough, since the names of a harness's files are well known.
static bool is_open(const struct account *account, const struct statx *home) {
    if (home->stx_mode & (S_IROTH | S_IXOTH))
        return true;
    if (!(home->stx_mode & (S_IRGRP | S_IXGRP)))
        return false;
    bool has_acl = getxattr(account->home, "system.posix_acl_access", NULL, 0) > 0;
    return has_acl || directory_shares_gid(home->stx_gid, account->name);
}

static enum trouble judge_home(const struct account *account, const struct pam_facts *pam) {
    struct statx home;
    if (*account->home != '/')
        return HOME_UNUSABLE;
    // With these flags, thousands of network homes are neither mounted nor asked about afresh.
    if (statx(AT_FDCWD, account->home, AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC,
              STATX_TYPE | STATX_MODE | STATX_UID | STATX_GID, &home) != 0)
        return errno == ENOENT && pam->makes_no_homes ? HOME_MISSING : NO_TROUBLE;
    if (home.stx_uid != account->uid)
        return awaits_mount(account->home) ? NO_TROUBLE : HOME_UNUSABLE;
    if (!S_ISDIR(home.stx_mode))
        return HOME_UNUSABLE;
    return is_open(account, &home) ? HOME_OPEN : NO_TROUBLE;
}

// A large host always has a member or two in trouble, and works all the same. So a fault is a
// finding only if it hits everyone.
static void tell(enum trouble trouble, const struct list *names, size_t member_count,
                 struct findings *findings) {
    if (trouble == NO_TROUBLE || names->count == 0)
        return;
    AUTO_FREE char *some = findings_name_some(names);
    if (troubles[trouble].is_fault && names->count == member_count)
        findings_warn(findings, troubles[trouble].message, some);
    else
        findings_note(findings, troubles[trouble].message, some);
}

void accounts_check(const struct list *members, const struct pam_facts *pam,
                    struct findings *findings) {
    struct list names[TROUBLE_COUNT] = {0};
    if (members->count > 0 && pam->expires_accounts && geteuid() != 0)
        findings_note_unchecked(findings, "the ageing of members' passwords");
    for (size_t i = 0; i < members->count; i++) {
        const struct account *account;
        struct error error;
        if (!directory_find_account(members->items[i], &account, &error) || !account)
            continue;
        if (!suspension_check(account->uid, account->name, &error))
            continue; // refused on purpose
        list_add(&names[judge_dates(directory_find_dates(account->name), pam)], account->name);
        list_add(&names[judge_home(account, pam)], account->name);
    }
    for (enum trouble trouble = NO_TROUBLE; trouble < TROUBLE_COUNT; trouble++) {
        tell(trouble, &names[trouble], members->count, findings);
        list_clear(&names[trouble]);
    }
}
