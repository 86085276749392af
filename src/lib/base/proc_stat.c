#include "lib/base/proc_stat.h"

#include "lib/base/cleanup.h"

#include <fcntl.h>
#include <string.h>

// As proc(5) numbers them.
enum field {
    PARENT = 4,
    START_TIME = 22,
    FIELD_COUNT,
};

bool proc_stat_read(int process, struct proc_stat *result) {
    char line[1024] = "";
    long long fields[FIELD_COUNT];
    AUTO_CLOSE int fd = openat(process, "stat", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, line, sizeof line - 1) <= 0)
        return false;
    // A name can hold anything, but no field after it has a ')'.
    char *at = strrchr(line, ')');
    if (!at || strlen(at) < strlen(") Z"))
        return false;
    result->is_zombie = at[2] == 'Z';
    at += strlen(") Z");
    for (enum field field = PARENT; field < FIELD_COUNT; field++)
        fields[field] = strtoll(at, &at, 10);
    result->parent = (pid_t)fields[PARENT];
    result->start_ticks = fields[START_TIME];
    return true;
}
