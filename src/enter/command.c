#include "enter/command.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/protocol/report.h"

char *command_find(const char *name, const char *path) {
    AUTO_FREE char *folders = text_copy(path);
    for (char *rest = folders; rest;) {
        const char *folder = strsep(&rest, ":");
        char *file = text_format("%s/%s", *folder ? folder : ".", name);
        if (access(file, F_OK) == 0)
            return file;
        free(file);
    }
    return NULL;
}

// The search also ends in EACCES when a folder of PATH is closed to the user, as root's often are.
static bool is_missing(const char *name, int cause) {
    const char *path = getenv("PATH");
    if (cause != EACCES || !path || strchr(name, '/'))
        return cause == ENOENT || cause == ENOTDIR;
    AUTO_FREE char *file = command_find(name, path);
    return !file;
}

void command_execute(char **command, const struct list *env) {
    struct error error;
    environ = env->items;
    execvp(*command, command);
    int cause = errno;
    if (is_missing(*command, cause))
        error_format(&error, ERROR_NOT_INSTALLED,
                     "cannot find '%s' or its interpreter; check the name and PATH", *command);
    else
        error_format(&error, ERROR_NOT_EXECUTABLE,
                     "cannot run '%s': %s; check that uid %u may execute it", *command,
                     strerror(cause), getuid());
    report_failure(&error);
}
