#include "root/disk.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/config/trust.h"
#include "lib/policy/amounts.h"
#include "lib/protocol/report.h"
#include "lib/runs/quota.h"

#include <fcntl.h>

#define NO_FOLDERS "the policy has disk for %s and no quota_on; add one: see usher-policy(5)"
#define NOT_ENFORCED                                                                               \
    "the file system of %s does not enforce user quotas; switch them on: see usher-setup(8)"
#define NOT_SET                                                                                    \
    "cannot set the quota on %s: %m; leave the caller's unit CAP_SYS_ADMIN, and that folder "      \
    "writable"

static bool limit_on(const char *folder, long long bytes, const struct root_state *state,
                     struct error *error) {
    bool exists;
    if (!trust_path(folder, &exists, error))
        return false;
    AUTO_CLOSE int place = open(folder, O_PATH);
    if (place < 0)
        return error_set(error, ERROR_CANNOT_LIMIT, "cannot use %s: %m; correct quota_on", folder);
    bool is_enforced = quota_is_enforced(place);
    if (!is_enforced && bytes != AMOUNT_UNLIMITED)
        return error_set(error, ERROR_CANNOT_LIMIT, NOT_ENFORCED, folder);
    if (!is_enforced || !state->request.mode->starts_run)
        return true;
    unsigned long long limit = bytes == AMOUNT_UNLIMITED ? 0 : (unsigned long long)bytes;
    if (!quota_set(place, state->member.uid, limit))
        return error_set(error, ERROR_CANNOT_LIMIT, NOT_SET, folder);
    return true;
}

bool disk_limit(const struct root_state *state, struct error *error) {
    const struct list *folders = &state->policy.quota_on;
    if (!state->protection.disk)
        return true; // a quota that an admin has set by hand stays
    long long bytes = amount_of_disk(state->protection.disk);
    if (folders->count == 0 && bytes != AMOUNT_UNLIMITED)
        return error_set(error, ERROR_CANNOT_LIMIT, NO_FOLDERS, state->member.name);
    for (size_t i = 0; i < folders->count; i++)
        if (!limit_on(folders->items[i], bytes, state, error))
            return false;
    AUTO_FREE char *record = text_format("%lld", bytes);
    if (state->request.mode->runs && !state->request.mode->starts_run)
        report(RECORD_DISK, record);
    return true;
}
