#include "lib/base/proc_stat.h"

#include "lib/base/cleanup.h"

#include <fcntl.h>
#include <string.h>

bool proc_stat_read(int process, struct proc_stat *result) {
    char line[1024] = "";
    AUTO_CLOSE int fd = openat(process, "stat", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, line, sizeof line - 1) <= 0)
        return false;
    // A name can hold anything, but no field after it has a ')'.
    char *at = strrchr(line, ')');
    if (!at || strlen(at) < strlen(") Z"))
        return false;
    result->is_zombie = at[2] == 'Z';
    at += strlen(") Z");
    for (enum proc_field field = PROC_PARENT; field < PROC_FIELD_COUNT; field++)
        result->fields[field] = strtoll(at, &at, 10);
    return true;
}
