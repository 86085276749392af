#include "usher/guard/job_control.h"

#include "lib/base/process.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

void job_control_sync(struct terminal *terminal, const struct child *child) {
    if (terminal->outer < 0)
        return;
    if (terminal->wanted && terminal_is_foreground(terminal))
        terminal_attach(terminal);
    else
        terminal_detach(terminal);
    launch_order(child, KEEPER_FOREGROUND, terminal->attached);
    terminal_copy_size(terminal);
}

void job_control_resume(struct terminal *terminal, const struct child *child) {
    job_control_sync(terminal, child);
    launch_order(child, KEEPER_SIGNAL_GROUP, SIGCONT);
}

// False if the kernel ignored the stop, as it does in a group that no shell could continue.
static bool stop_until_continued(pid_t whom, int signal) {
    sigset_t stop = process_signal_set(signal);
    sigset_t go_on = process_signal_set(SIGCONT);
    kill(whom, signal);
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
    return sigtimedwait(&go_on, NULL, &(struct timespec){0}) == SIGCONT;
}

// Unless usher alone was asked to, the whole job stops, or a script around usher would go on
// waiting for it. Never with SIGSTOP, which the others in the job could not refuse.
static bool stop_too(int signal, bool asked) {
    const pid_t whole_job = 0;
    return stop_until_continued(asked ? getpid() : whole_job, signal == SIGSTOP ? SIGTSTP : signal);
}

bool job_control_suspended(struct terminal *terminal, const struct child *child, int signal,
                           bool asked) {
    bool wants_terminal = terminal->outer >= 0 && (signal == SIGTTIN || signal == SIGTTOU);
    // With no terminal nobody is there to continue usher, and a member must not stop a backend.
    if (!asked && !wants_terminal && !terminal_has_job_control(terminal)) {
        if (terminal->master >= 0 && signal == SIGTSTP)
            job_control_resume(terminal, child);
        return true;
    }
    if (terminal->outer >= 0)
        relay_settle(&terminal->relay);
    if (wants_terminal)
        terminal->wanted = true;
    bool can_have_it_now = wants_terminal && terminal_is_foreground(terminal);
    if (asked || !can_have_it_now) {
        terminal_detach(terminal);
        bool stopped = stop_too(signal, asked);
        if (!stopped && wants_terminal && !terminal_is_foreground(terminal))
            return false;
    }
    job_control_resume(terminal, child);
    return true;
}
