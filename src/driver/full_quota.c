#include "driver/full_quota.h"

#include "driver/folder.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/runs/quota.h"
#include "lib/runs/usage.h"

#include <fcntl.h>

#define WAY_OUT "delete some files in the home, /tmp or a project, or have an admin raise it"

// All zeros where there is none. It keeps errno.
static struct quota find_quota(const char *path) {
    int cause = errno;
    struct quota quota = {0};
    AUTO_FREE char *nearest = folder_nearest(path);
    int place = open(*nearest ? nearest : ".", O_PATH | O_CLOEXEC);
    if (place >= 0 && !(quota_get(place, geteuid(), &quota) && quota_is_enforced(place)))
        quota = (struct quota){0};
    if (place >= 0)
        close(place);
    errno = cause;
    return quota;
}

bool full_quota_leaves_under(const char *path, unsigned long long bytes, unsigned long long files) {
    struct quota quota = find_quota(path);
    return (quota.bytes > 0 && quota.bytes_used + bytes > quota.bytes) ||
           (quota.files > 0 && quota.files_used + files > quota.files);
}

static double share_used(unsigned long long used, unsigned long long limit) {
    return limit > 0 ? (double)used / (double)limit : 0;
}

char *full_quota_remedy(const char *path) {
    struct quota quota = find_quota(path);
    if (quota.bytes == 0 && quota.files == 0)
        return text_copy("delete some files");
    if (share_used(quota.files_used, quota.files) > share_used(quota.bytes_used, quota.bytes))
        return text_format("the disk quota of %llu files is used up: " WAY_OUT, quota.files);
    AUTO_FREE char *size = usage_format_size((long long)quota.bytes);
    return text_format("the disk quota of %s is used up: " WAY_OUT, size);
}
