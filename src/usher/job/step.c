#include "usher/job/step.h"

#include "lib/base/cleanup.h"
#include "lib/base/process.h"
#include "lib/protocol/records.h"
#include "usher/guard/caller.h"
#include "usher/run/waiting.h"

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

// Between the job and a run's guard. The first two are numbered as the transcript's streams are.
enum pipe_name {
    OUT,
    ERR,
    NOTICES,
    LIFELINE,
    PIPES
};

// Entries for poll, after those of the three pipes that the job reads.
enum {
    SIGNALS = NOTICES + 1,
    CALLER,
    LOG,
    COMPLAINTS,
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
    struct records notices;
    long long stop_at; // the timeout, or the stop that came before it
};

static bool cannot_start(struct error *error) {
    return error_set(error, ERROR_SYSTEM, "cannot start the job: %m; raise nofile and nproc");
}

static bool catch_stoppers(struct steps *steps, struct error *error) {
    static const int stoppers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    struct sigaction action;
    sigset_t caught;
    if (!process_reset_signals(true, error))
        return false;
    sigemptyset(&caught);
    for (size_t i = 0; i < COUNT(stoppers); i++)
        if (sigaction(stoppers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&caught, stoppers[i]);
    steps->signals = signalfd(-1, &caught, SFD_CLOEXEC);
    if (steps->signals < 0)
        return cannot_start(error);
    sigaddset(&caught, SIGPIPE);
    sigaddset(&caught, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &caught, NULL);
    return true;
}

bool steps_open(struct steps *steps, const struct guard_options *options, struct error *error) {
    *steps = (struct steps){
        .guard = *options, .log = job_log_open(options->log), .notices = {.fd = STDERR_FILENO}};
    steps->guard.log = -1;
    steps->guard.keep_pending = true; // a stop can come just after the fork
    if (!caller_watch(options->lifeline, &steps->caller, error))
        return false;
    return catch_stoppers(steps, error);
}

static bool connect_stdio(const struct step *step, const struct guarding *it) {
    int input = STDIN_FILENO;
    if (!step->reads_stdin || isatty(STDIN_FILENO))
        input = open("/dev/null", O_RDONLY | O_CLOEXEC);
    const int sources[] = {input, it->theirs[OUT], it->theirs[ERR]};
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (dup2(sources[fd], fd) < 0)
            return false;
    return true;
}

static noreturn void guard_in_child(const struct steps *steps, const struct step *step,
                                    const struct guarding *it) {
    struct guard_options options = steps->guard;
    struct outcome *outcome = it->outcome;
    for (size_t i = 0; i < PIPES; i++)
        close(it->ours[i]);
    options.lifeline = it->theirs[LIFELINE];
    report_to(it->theirs[NOTICES]);
    events_name_run("");
    if (step->is_aside)
        events_open(-1, NULL);
    // If the job is killed so is this, and then the keeper kills the tree at once.
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) != 0 || !connect_stdio(step, it))
        cannot_start(&outcome->error);
    else
        outcome->ran = guard_run(step->launch, &options, &outcome->end, &outcome->error);
    exit(EXIT_SUCCESS);
}

static bool open_pipes(struct guarding *it) {
    for (size_t i = 0; i < PIPES; i++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0)
            return false;
        bool we_write = i == LIFELINE;
        it->ours[i] = we_write ? ends[1] : ends[0];
        it->theirs[i] = we_write ? ends[0] : ends[1];
    }
    it->notices = (struct records){.fd = it->ours[NOTICES], .limit = MAX_NOTICE_BYTES};
    return fcntl(it->notices.fd, F_SETFL, O_NONBLOCK) == 0;
}

static bool start_child(const struct steps *steps, const struct step *step, struct guarding *it) {
    it->outcome =
        mmap(NULL, sizeof *it->outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (it->outcome == MAP_FAILED || !open_pipes(it))
        return false;
    error_format(&it->outcome->error, ERROR_SYSTEM, "the job's guard was killed; run it again");
    it->pid = fork();
    if (it->pid < 0)
        return false;
    if (it->pid == 0)
        guard_in_child(steps, step, it);
    for (size_t i = 0; i < PIPES; i++)
        close(it->theirs[i]);
    if (step->launch->handing)
        handing_close(step->launch->handing);
    return true;
}

static void hang_up(int *fd) {
    cleanup_fd(fd);
    *fd = -1;
}

static void take_output(struct steps *steps, struct step *step, enum pipe_name name, int *fd) {
    static char bytes[CHUNK]; // the log may go on writing from it
    ssize_t got = read(*fd, bytes, sizeof bytes);
    size_t size = got > 0 ? (size_t)got : 0;
    transcript_add(&step->transcript, (enum transcript_stream)name, bytes, size);
    if (!step->is_aside)
        job_log_add(&steps->log, bytes, size);
    if (size == 0)
        hang_up(fd);
}

static void pass_on_notices(struct steps *steps, struct records *notices) {
    records_read(notices);
    for (size_t i = 0; i < notices->whole.count; i++)
        backlog_add_notice(&steps->notices, notices->whole.items[i] + 1);
    list_clear(&notices->whole);
}

static void note_stop(struct steps *steps, struct guarding *it) {
    steps->stopped = true;
    it->stop_at = waiting_earlier(it->stop_at, process_clock_ms());
}

static void await_news(const struct steps *steps, const struct guarding *it,
                       struct pollfd fds[WATCHED]) {
    bool log_has_room = steps->log.left == 0;
    for (enum pipe_name name = OUT; name <= ERR; name++)
        fds[name] = (struct pollfd){.fd = log_has_room ? it->ours[name] : -1, .events = POLLIN};
    fds[NOTICES] = (struct pollfd){.fd = it->notices.fd, .events = POLLIN};
    fds[SIGNALS] = (struct pollfd){.fd = steps->signals, .events = POLLIN};
    fds[CALLER] = steps->caller;
    fds[LOG] = job_log_watch(&steps->log);
    fds[COMPLAINTS] = backlog_watch(&steps->notices);
    long long deadline = job_log_deadline(&steps->log, it->stop_at);
    poll(fds, WATCHED, waiting_poll_ms(deadline, process_clock_ms()));
}

static void attend(struct steps *steps, struct step *step, struct guarding *it) {
    struct pollfd fds[WATCHED];
    struct signalfd_siginfo signal;
    await_news(steps, it, fds);
    job_log_push(&steps->log, it->stop_at);
    backlog_push(&steps->notices);
    for (enum pipe_name name = OUT; name <= ERR; name++)
        if (fds[name].revents && steps->log.left == 0)
            take_output(steps, step, name, &it->ours[name]);
    if (fds[NOTICES].revents)
        pass_on_notices(steps, &it->notices);
    if (fds[SIGNALS].revents && read(steps->signals, &signal, sizeof signal) > 0) {
        note_stop(steps, it);
        kill(it->pid, SIGTERM);
    }
    if (caller_is_gone(&fds[CALLER])) {
        note_stop(steps, it);
        steps->caller.fd = -1;
        hang_up(&it->ours[LIFELINE]);
    }
}

bool step_run(struct steps *steps, struct step *step, struct error *error) {
    steps->guard.began = process_clock_ms();
    struct guarding it = {.stop_at = steps->guard.began + steps->guard.timeout_ms};
    if (!start_child(steps, step, &it))
        return cannot_start(error);
    while (it.ours[OUT] >= 0 || it.ours[ERR] >= 0 || it.notices.fd >= 0)
        attend(steps, step, &it);
    records_clear(&it.notices);
    backlog_finish_soon(&steps->notices);
    waitpid(it.pid, NULL, 0);
    hang_up(&it.ours[LIFELINE]);
    struct outcome outcome = *it.outcome;
    munmap(it.outcome, sizeof outcome);
    step->end = outcome.end;
    events_name_run(step->end.run);
    if (step->end.reason == END_STOPPED) // by `usher stop`, which the job does not hear of
        steps->stopped = true;
    *error = outcome.error;
    return outcome.ran;
}
