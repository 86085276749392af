#include "admin/check/trial.h"

#include "lib/base/cleanup.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/protocol/records.h"

#include <ctype.h>
#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define CUT_MARK " ..."

enum {
    FD_EVENTS = 3,
    MOST_OUTPUT = 1024 * 1024, // no version is that long
};

static void build_argv(const struct trial *trial, struct list *argv) {
    list_add(argv, PATH_USHER);
    list_add(argv, "run");
    list_take(argv, text_format("--user=%s", trial->member));
    list_take(argv, text_format("--timeout=%s", trial->timeout));
    list_take(argv, text_format("--status-fd=%d", FD_EVENTS));
    list_add(argv, "--grace=1");
    list_add(argv, "--id=usher-check");
    if (!trial->args)
        list_add(argv, "--dry-run");
    list_add(argv, trial->harness);
    if (trial->args)
        list_add_all(argv, trial->args->items);
}

// Gives usher's pid, or -1 with errno set.
static pid_t spawn_usher(const struct trial *trial, int output, int events) {
    AUTO_LIST struct list argv = {0};
    posix_spawn_file_actions_t actions;
    pid_t pid;
    build_argv(trial, &argv);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&actions, events, FD_EVENTS);
    int cause = posix_spawn(&pid, PATH_USHER, &actions, NULL, argv.items, environ);
    posix_spawn_file_actions_destroy(&actions);
    errno = cause;
    return cause == 0 ? pid : -1;
}

// Each stretch of white space becomes one blank, so that a stack trace fits in a message.
static void keep_output(struct trial *trial, const char *bytes, size_t size) {
    size_t room = sizeof trial->output - sizeof CUT_MARK;
    size_t length = strlen(trial->output);
    for (size_t i = 0; i < size && length <= room; i++) {
        bool is_blank = bytes[i] == '\0' || isspace((unsigned char)bytes[i]);
        if (length == room) {
            memcpy(trial->output + length, CUT_MARK, sizeof CUT_MARK);
            return;
        }
        if (!is_blank)
            trial->output[length++] = bytes[i];
        else if (length > 0 && trial->output[length - 1] != ' ')
            trial->output[length++] = ' ';
    }
}

// False if there was too much. Time needs no limit here, since usher ends the run at its timeout.
static bool read_output(struct trial *trial, int fd) {
    char bytes[BUFSIZ];
    size_t total = 0;
    while (total <= MOST_OUTPUT) {
        ssize_t size = read(fd, bytes, sizeof bytes);
        if (size <= 0)
            break;
        keep_output(trial, bytes, (size_t)size);
        total += (size_t)size;
    }
    size_t length = strlen(trial->output);
    if (length > 0 && trial->output[length - 1] == ' ')
        trial->output[length - 1] = '\0';
    return total <= MOST_OUTPUT;
}

static const char *field_of(const json_t *event, const char *key) {
    const char *text = json_string_value(json_object_get(event, key));
    return text ? text : "";
}

static void take_exit(struct trial *trial, const json_t *event, bool has_started) {
    const json_t *signal_number = json_object_get(event, "signal");
    if (!text_is(field_of(event, "reason"), "timeout")) {
        const json_t *number = signal_number ? signal_number : json_object_get(event, "status");
        trial->end = signal_number ? TRIAL_KILLED : TRIAL_EXITED;
        trial->status = (int)json_integer_value(number);
    } else if (has_started) {
        trial->end = TRIAL_TIMED_OUT;
    } else {
        error_format(&trial->error, ERROR_SYSTEM,
                     "the time ran out before the harness started; check PAM, the directory "
                     "service and the home's file system, or give a longer --timeout");
    }
}

// The events are usher's own words, which the member cannot forge.
static void read_events(struct trial *trial, FILE *events) {
    bool has_started = false;
    fseek(events, 0, SEEK_SET);
    for (;;) {
        json_t *event = json_loadf(events, JSON_DISABLE_EOF_CHECK, NULL);
        if (!event)
            return;
        const char *kind = field_of(event, "event");
        if (text_is(kind, "started"))
            has_started = true;
        if (text_is(kind, "exited"))
            take_exit(trial, event, has_started);
        if (text_is(kind, "error"))
            error_format(&trial->error, records_error_code(field_of(event, "code")), "%s",
                         field_of(event, "message"));
        json_decref(event);
    }
}

// Closes `output`, so that usher cannot be left waiting to write there.
static void await_usher(struct trial *trial, pid_t pid, int output, FILE *events) {
    int wait_status = -1;
    bool flooded = !read_output(trial, output);
    if (flooded)
        kill(pid, SIGTERM);
    close(output);
    waitpid(pid, &wait_status, 0);
    error_format(&trial->error, ERROR_SYSTEM, "usher ended without a reason (%s); try usher run",
                 trial->output);
    read_events(trial, events);
    if (flooded)
        trial->end = TRIAL_FLOODED;
    else if (!trial->args && wait_status == 0) // a dry run that works has no events
        trial->end = TRIAL_EXITED;
}

void trial_run(struct trial *trial) {
    int output[2];
    trial->end = TRIAL_REFUSED;
    AUTO_FCLOSE FILE *events = fdopen(memfd_create("events", MFD_CLOEXEC), "r");
    if (!events || pipe2(output, O_CLOEXEC) != 0) {
        error_format(&trial->error, ERROR_SYSTEM, "cannot make a pipe: %m; raise nofile");
        return;
    }
    pid_t pid = spawn_usher(trial, output[1], fileno(events));
    cleanup_fd(&output[1]);
    if (pid > 0) {
        await_usher(trial, pid, output[0], events);
        return;
    }
    error_format(&trial->error, ERROR_SYSTEM, "cannot run " PATH_USHER ": %m; reinstall usher");
    close(output[0]);
}
