#include "lib/base/cleanup.h"
#include "lib/base/io.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/config/duration.h"
#include "lib/config/options.h"
#include "lib/protocol/report.h"
#include "usher/commands.h"
#include "usher/run/run_env.h"
#include "usher/stage/await.h"
#include "usher/stage/staged.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/random.h>
#include <sys/stat.h>

#define refuse(error, ...) error_set(error, ERROR_USAGE, __VA_ARGS__)

static const char help[] =
    "Usage: usher stage [RUN OPTION...] [--dir DIR] [--wait TIME] HARNESS [ARG...]\n"
    "Write a launch to a private file, and print a short line that runs it once.\n"
    "Relative paths and --env NAME are resolved where the line is run.\n"
    "\n"
    "      --dir DIR    the folder for the file ($XDG_RUNTIME_DIR/usher, else /tmp/usher-UID)\n"
    "      --wait TIME  exit 0 once the harness has started, or 124 if nothing came in TIME\n"
    "  -h, --help       show this; usher run --help shows the other options\n"
    "\n"
    "Example:\n"
    "  tmux send-keys -t work \"$(usher stage -u alice claude \"$long_prompt\")\" Enter\n";

enum {
    LONGEST_LINE = 255 // with its newline: the least that POSIX lets a terminal hold
};

static bool check_real_file(const char *option, const char *path, struct error *error) {
    if (text_starts(path, "/dev/fd/") || text_is(path, "/dev/stdin") ||
        text_starts(path, "/proc/self/"))
        return refuse(error, "%s is read when the line is run; give a real file", option);
    return true;
}

static bool check_options(const struct run_options *options, long long *wait_ms,
                          struct error *error) {
    const struct handing *handing = &options->handing;
    for (char **path = options->env_files.items; path && *path; path++)
        if (!check_real_file("--env-file", *path, error))
            return false;
    for (size_t i = 0; i < handing->given_count; i++)
        if (!check_real_file("--give", handing->given[i].path, error))
            return false;
    if (handing->passed_count > 0)
        return refuse(error, "--pass-fd cannot be staged; use usher run, or --give for a file");
    if (options->status_fd >= 0 || options->guard.lifeline >= 0)
        return refuse(error, "a descriptor cannot be staged; use --wait to hear of the start");
    if (options->wait && (options->exec || options->dry_run))
        return refuse(error, "--wait needs a guarded run to tell of the start; leave out %s",
                      options->exec ? "--exec" : "--dry-run");
    if (!run_env_check(options, error))
        return false;
    if (options->wait)
        return duration_parse("--wait", options->wait, wait_ms, error);
    return true;
}

static char *default_folder(void) {
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    if (runtime && *runtime == '/' && access(runtime, W_OK) == 0)
        return text_format("%s/usher", runtime);
    return text_format("/tmp/usher-%u", geteuid());
}

// A last "/" or "/." would make the kernel follow a link.
static void trim_folder(char *path) {
    char *last = strrchr(path, '/');
    while (last && last > path && (text_is(last, "/") || text_is(last, "/."))) {
        *last = '\0';
        last = strrchr(path, '/');
    }
}

// Absolute, unless the cwd cannot be found.
static char *choose_folder(const char *typed) {
    if (!typed)
        return default_folder();
    AUTO_FREE char *cwd = *typed == '/' ? NULL : getcwd(NULL, 0);
    char *path = cwd ? text_format("%s/%s", cwd, typed) : text_copy(typed);
    trim_folder(path);
    return path;
}

// The quoting that sh, bash, zsh and fish agree on. fish reads a backslash inside single quotes.
static char *line_for(const char *path) {
    char *line = NULL;
    size_t size;
    FILE *out = allocated(open_memstream(&line, &size));
    fputs(PATH_USHER " run --staged '", out);
    for (; *path; path++) {
        if (*path == '\'' || *path == '\\')
            fprintf(out, "'\\%c'", *path);
        else
            fputc(*path, out);
    }
    fputs("'\n", out);
    return allocated(fclose(out) == 0 ? line : NULL);
}

static bool open_folder(const char *path, int *fd, struct error *error) {
    struct stat status;
    if (mkdir(path, 0700) != 0 && errno != EEXIST)
        return refuse(error, "cannot make the folder %s: %m; give another --dir", path);
    *fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (*fd < 0 || fstat(*fd, &status) != 0 || status.st_uid != geteuid())
        return refuse(error, "%s is a link, or not a folder of your own; give another --dir", path);
    if (status.st_mode & (S_IWGRP | S_IWOTH))
        return refuse(error, "others can write to %s; give another --dir", path);
    if (fchmod(*fd, 0700) != 0)
        return refuse(error, "cannot chmod %s: %m; give another --dir", path);
    return true;
}

static bool write_file(const struct run_options *options, struct stage_file *file,
                       struct error *error) {
    AUTO_LIST struct list words = {0};
    size_t size;
    list_add(&words, "run");
    list_add_all(&words, options->words.items);
    list_add(&words, options->launch.harness);
    list_add_all(&words, options->launch.args);
    AUTO_FREE char *bytes = staged_format(&words, options->wait, &size);
    file->fd = openat(file->folder, file->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file->fd < 0 || fchmod(file->fd, 0600) != 0 || !write_all(file->fd, bytes, size))
        return error_set(error, ERROR_SYSTEM, "cannot write the staged file: %m; check free space");
    return true;
}

// stdout is then let go, so that a reader who waits for its end has the line at once.
static bool print_line(const char *line, struct error *error) {
    AUTO_CLOSE int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (!write_all(STDOUT_FILENO, line, strlen(line)) || dup2(null, STDOUT_FILENO) < 0)
        return error_set(error, ERROR_OUTPUT_FAILED, "cannot print the line: %m; check stdout");
    return true;
}

static bool can_be_typed(const char *path, const char *line) {
    AUTO_FREE char *escaped = text_escape(path, "");
    return *path == '/' && text_is(path, escaped) && strlen(line) <= LONGEST_LINE;
}

static bool stage(const struct run_options *options, struct stage_file *file, struct error *error) {
    uint64_t token;
    if (getrandom(&token, sizeof token, 0) != sizeof token)
        return error_set(error, ERROR_SYSTEM, "cannot get random bytes: %m; try again");
    file->name = text_format("%016" PRIx64, token);
    AUTO_FREE char *folder = choose_folder(options->dir);
    AUTO_FREE char *path = text_format("%s/%s", folder, file->name);
    AUTO_FREE char *line = line_for(path);
    bool is_empty = options->dir && !*options->dir;
    if (is_empty || !can_be_typed(path, line))
        return refuse(error, "the folder's name cannot be typed; give a short, plain --dir");
    if (!open_folder(folder, &file->folder, error))
        return false;
    bool staged = write_file(options, file, error);
    if (staged)
        staged = print_line(line, error);
    if (!staged && file->fd >= 0)
        unlinkat(file->folder, file->name, 0);
    return staged;
}

int command_stage(int argc, char **argv) {
    static struct run_options options;
    static struct stage_file file;
    long long wait_ms = 0;
    struct error error;
    sigset_t signals;
    if (!run_options_parse(argc, argv, &options, &error))
        report_failure(&error);
    if (options.help)
        return options_print(help);
    await_signals(&signals);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    if (!check_options(&options, &wait_ms, &error))
        report_failure(&error);
    if (!stage(&options, &file, &error))
        report_failure(&error);
    return options.wait ? await_launch(&file, wait_ms) : EXIT_SUCCESS;
}
