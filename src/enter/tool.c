#include "enter/tool.h"

#include "enter/command.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <signal.h>
#include <stdnoreturn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define TOOL_PATH "/usr/sbin:/usr/bin:/sbin:/bin"

bool tool_exists(const char *name) {
    AUTO_FREE char *file = command_find(name, TOOL_PATH);
    return file != NULL;
}

// Stdin is replaced too, since the container's input is the command's.
static noreturn void execute(const char *file, char *const *argv, int output) {
    static char *const env[] = {"PATH=" TOOL_PATH, NULL};
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (dup2(output, fd) < 0)
            _exit(EXIT_NOT_EXECUTABLE);
    execve(file, argv, env);
    perror(file);
    _exit(EXIT_NOT_EXECUTABLE);
}

static bool succeeds(const char *file, char *const *argv, int output) {
    int status = -1;
    signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (child < 0)
        return false;
    if (child == 0)
        execute(file, argv, output);
    if (waitpid(child, &status, 0) != child)
        return false;
    return status == 0;
}

bool tool_run(char *const *argv, struct error *error) {
    AUTO_FREE char *file = command_find(*argv, TOOL_PATH);
    AUTO_CLOSE int output = memfd_create("output", MFD_CLOEXEC);
    if (!file || output < 0)
        return error_set(error, ERROR_SYSTEM, "cannot run %s: %m; install it in the image", *argv);
    if (succeeds(file, argv, output))
        return true;
    char said[512] = "";
    ssize_t size = pread(output, said, sizeof said - 1, 0);
    if (size > 0 && said[size - 1] == '\n')
        said[size - 1] = '\0';
    return error_set(error, ERROR_SYSTEM,
                     "%s failed: '%s'; correct that, or make the account when the image is built",
                     *argv, said);
}
