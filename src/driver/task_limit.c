#include "driver/task_limit.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"

#define UNIFIED "0::"
#define LONGEST_FILE 65536

// NULL unless this process is in that run's cgroup.
static char *find_members_cgroup(const char *run_id) {
    AUTO_FREE char *lines = file_read("/proc/self/cgroup", LONGEST_FILE, NULL);
    AUTO_FREE char *ending = text_format("/%s\n", run_id);
    char *start = lines ? strstr(lines, UNIFIED "/") : NULL;
    char *end = start ? strstr(start, ending) : NULL;
    if (!end)
        return NULL;
    *end = '\0';
    return text_format(PATH_CGROUPS "%s", start + strlen(UNIFIED));
}

static char *read_setting(const char *cgroup, const char *name) {
    AUTO_FREE char *path = text_format("%s/%s", cgroup, name);
    return file_read(path, LONGEST_FILE, NULL);
}

bool task_limit_check(const char *run_id, struct error *error) {
    AUTO_FREE char *cgroup = find_members_cgroup(run_id);
    if (!cgroup)
        return true;
    AUTO_FREE char *most = read_setting(cgroup, "pids.max");
    AUTO_FREE char *now = read_setting(cgroup, "pids.current");
    if (!most || !now)
        return error_set(error, ERROR_CANNOT_LIMIT,
                         "cannot count the tasks in %s: %m; let others pass through its folders",
                         cgroup);
    if (text_starts(most, "max") || strtoll(now, NULL, 10) <= strtoll(most, NULL, 10))
        return true;
    return error_set(error, ERROR_SYSTEM,
                     "the member has reached their limit on tasks; stop one of their runs");
}
