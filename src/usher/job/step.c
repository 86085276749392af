#include "usher/job/step.h"

#include "lib/base/cleanup.h"
#include "lib/base/io.h"
#include "lib/base/process.h"
#include "lib/protocol/records.h"
#include "usher/guard/caller.h"
#include "usher/guard/streams.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

enum {
    CHUNK = 64 * 1024,
    MAX_NOTICE_BYTES = 32 * 1024,
};

// The first four are pipes, and the first two are numbered as the transcript's streams are.
enum channel {
    OUT,
    ERR,
    NOTICES,
    LIFELINE,
    PIPES,
    SIGNALS = LIFELINE,
    CALLER,
    WATCHED
};

// In memory that the child shares.
struct outcome {
    bool ran;
    struct run_end end;
    struct error error;
};

struct guarding {
    pid_t pid;
    int ours[PIPES], theirs[PIPES];
    struct outcome *outcome;
};

static bool cannot_start(struct error *error) {
    return error_set(error, ERROR_SYSTEM, "cannot start the job: %m; raise nofile and nproc");
}

bool steps_open(struct steps *steps, const struct guard_options *options, struct error *error) {
    static const int stoppers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    struct sigaction action;
    sigset_t caught;
    *steps = (struct steps){.guard = *options};
    steps->guard.log = NULL;
    if (!caller_watch(options->lifeline, &steps->caller, error) ||
        !streams_open_log(options->log, &steps->log, error) || !process_reset_signals(true, error))
        return false;
    sigemptyset(&caught);
    for (size_t i = 0; i < COUNT(stoppers); i++)
        if (sigaction(stoppers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&caught, stoppers[i]);
    steps->signals = signalfd(-1, &caught, SFD_CLOEXEC);
    sigaddset(&caught, SIGPIPE);
    sigaddset(&caught, SIGXFSZ);
    return (steps->signals >= 0 && sigprocmask(SIG_BLOCK, &caught, NULL) == 0) ||
           cannot_start(error);
}

// If the job is killed so is this, and then the keeper kills the tree at once.
static noreturn void guard_in_child(const struct steps *steps, const struct step *step,
                                    const struct guarding *it) {
    struct guard_options options = steps->guard;
    struct outcome *outcome = it->outcome;
    int input = step->reads_stdin && !isatty(STDIN_FILENO)
                    ? STDIN_FILENO
                    : open("/dev/null", O_RDONLY | O_CLOEXEC);
    for (size_t i = 0; i < PIPES; i++)
        close(it->ours[i]);
    options.lifeline = it->theirs[LIFELINE];
    report_to(it->theirs[NOTICES]);
    if (step->is_aside)
        events_open(-1, NULL);
    bool ready = prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0 && dup2(input, STDIN_FILENO) >= 0 &&
                 dup2(it->theirs[OUT], STDOUT_FILENO) >= 0 &&
                 dup2(it->theirs[ERR], STDERR_FILENO) >= 0;
    outcome->ran = (ready || cannot_start(&outcome->error)) &&
                   guard_run(step->launch, &options, &outcome->end, &outcome->error);
    exit(EXIT_SUCCESS);
}

static bool start_child(const struct steps *steps, const struct step *step, struct guarding *it) {
    it->outcome =
        mmap(NULL, sizeof *it->outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (it->outcome == MAP_FAILED)
        return false;
    error_format(&it->outcome->error, ERROR_SYSTEM, "the job's guard was killed; run it again");
    for (size_t i = 0; i < PIPES; i++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0)
            return false;
        it->ours[i] = ends[i == LIFELINE];
        it->theirs[i] = ends[i != LIFELINE];
    }
    if (fcntl(it->ours[NOTICES], F_SETFL, O_NONBLOCK) != 0 || (it->pid = fork()) < 0)
        return false;
    if (it->pid == 0)
        guard_in_child(steps, step, it);
    for (size_t i = 0; i < PIPES; i++)
        close(it->theirs[i]);
    return true;
}

static void hang_up(int *fd) {
    cleanup_fd(fd);
    *fd = -1;
}

static void take_output(struct steps *steps, struct step *step, enum channel channel, int *fd) {
    static char bytes[CHUNK];
    ssize_t got = read(*fd, bytes, sizeof bytes);
    size_t size = got > 0 ? (size_t)got : 0;
    transcript_add(&step->transcript, (enum transcript_stream)channel, bytes, size);
    if (steps->log >= 0 && !step->is_aside && !write_all(steps->log, bytes, size))
        steps->log_failure = errno;
    if (size == 0)
        hang_up(fd);
}

static void pass_on_notices(struct records *notices) {
    records_read(notices);
    for (size_t i = 0; i < notices->whole.count; i++)
        report_notice(notices->whole.items[i] + 1);
    list_clear(&notices->whole);
}

static void attend(struct steps *steps, struct step *step, struct guarding *it) {
    struct records notices = {.fd = it->ours[NOTICES], .limit = MAX_NOTICE_BYTES};
    struct signalfd_siginfo signal;
    while (it->ours[OUT] >= 0 || it->ours[ERR] >= 0 || notices.fd >= 0) {
        struct pollfd fds[WATCHED] = {[OUT] = {it->ours[OUT], POLLIN, 0},
                                      [ERR] = {it->ours[ERR], POLLIN, 0},
                                      [NOTICES] = {notices.fd, POLLIN, 0},
                                      [SIGNALS] = {steps->signals, POLLIN, 0},
                                      [CALLER] = steps->caller};
        poll(fds, WATCHED, -1);
        for (enum channel channel = OUT; channel <= ERR; channel++)
            if (fds[channel].revents)
                take_output(steps, step, channel, &it->ours[channel]);
        if (fds[NOTICES].revents)
            pass_on_notices(&notices);
        if (fds[SIGNALS].revents && read(steps->signals, &signal, sizeof signal) > 0) {
            steps->stopped = true;
            kill(it->pid, SIGTERM);
        }
        if (caller_is_gone(&fds[CALLER])) {
            steps->stopped = true;
            steps->caller.fd = -1;
            hang_up(&it->ours[LIFELINE]);
        }
    }
    records_clear(&notices);
}

bool step_run(struct steps *steps, struct step *step, struct error *error) {
    struct guarding it;
    if (!start_child(steps, step, &it))
        return cannot_start(error);
    attend(steps, step, &it);
    waitpid(it.pid, NULL, 0);
    hang_up(&it.ours[LIFELINE]);
    struct outcome outcome = *it.outcome;
    munmap(it.outcome, sizeof outcome);
    step->end = outcome.end;
    *error = outcome.error;
    return outcome.ran;
}
