#include "lib/base/proc_stat.h"

#include "lib/base/cleanup.h"

#include <fcntl.h>
#include <string.h>

// As proc(5) numbers them.
enum field {
    NAME = 2,
    STATE = 3,
    PARENT = 4,
    START_TIME = 22,
};

static const char *find_field(const char *line, enum field wanted) {
    // A name can hold anything, but no field after it has a ')'.
    const char *at = strrchr(line, ')');
    for (enum field field = NAME; at && field < wanted; field++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : NULL;
}

bool proc_stat_read(int process, struct proc_stat *result) {
    char line[1024] = "";
    AUTO_CLOSE int fd = openat(process, "stat", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, line, sizeof line - 1) <= 0 || !find_field(line, START_TIME))
        return false;
    result->is_zombie = *find_field(line, STATE) == 'Z';
    result->parent = (pid_t)strtol(find_field(line, PARENT), NULL, 10);
    result->start_ticks = strtoll(find_field(line, START_TIME), NULL, 10);
    return true;
}
