// account_in_group. NSS reads /etc/group from the top for each name, so a policy that names many
// groups is answered from one pass over that file, as far as the file can tell.
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/identity/account.h"

#include <grp.h>
#include <search.h>

#define LOOKUPS_BEFORE_PASS 8

struct membership {
    bool is_settled; // else NSS must be asked
    enum answer answer;
    char group[];
};

static int compare_groups(const void *one, const void *other) {
    return strcmp(((const struct membership *)one)->group,
                  ((const struct membership *)other)->group);
}

// The tree's entry for the group. One that is new gets `is_settled` and the answer NO.
static struct membership *entry_for(void **tree, const char *group, bool is_settled) {
    struct membership *fresh = allocated(calloc(1, sizeof *fresh + strlen(group) + 1));
    fresh->is_settled = is_settled;
    memcpy(fresh->group, group, strlen(group) + 1);
    struct membership **entry = allocated(tsearch(fresh, tree, compare_groups));
    if (*entry != fresh)
        free(fresh);
    return *entry;
}

// Both ways round, since getgrouplist does not tell when a service failed to answer.
static bool belongs(const struct account *account, const struct group *group) {
    for (char **name = group->gr_mem; *name; name++)
        if (text_is(*name, account->name))
            return true;
    return account_has_gid(account, group->gr_gid);
}

// Settles each local group that the account is not in. Only NSS can say yes.
static void rule_out_local_groups(struct account *account) {
    AUTO_FCLOSE FILE *file = fopen("/etc/group", "re");
    AUTO_FREE bool *is_local = allocated(calloc((size_t)account->group_count, sizeof(bool)));
    for (const struct group *group; file && (group = fgetgrent(file));) {
        for (int i = 0; i < account->group_count; i++)
            is_local[i] |= account->groups[i] == group->gr_gid;
        entry_for(&account->memberships, group->gr_name, !belongs(account, group));
    }
    // The account has a group from a directory, which may hide a local one of the same name.
    if (memchr(is_local, false, (size_t)account->group_count)) {
        tdestroy(account->memberships, free);
        account->memberships = NULL;
    }
}

enum answer account_in_group(struct account *account, const char *group, struct error *error) {
    if (!account_load_groups(account, error))
        return LOOKUP_FAILED;
    struct membership *known = entry_for(&account->memberships, group, false);
    if (known->is_settled)
        return known->answer;
    errno = 0;
    const struct group *entry = getgrnam(group);
    if (!entry && errno != 0) {
        account_lookup_failed(group, error);
        return LOOKUP_FAILED;
    }
    enum answer answer = entry && belongs(account, entry) ? YES : NO;
    known->is_settled = true;
    known->answer = answer;
    if (++account->group_lookups == LOOKUPS_BEFORE_PASS)
        rule_out_local_groups(account);
    return answer;
}
