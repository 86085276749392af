#include "usher/guard/signals.h"

#include "lib/base/process.h"

#include <sys/signalfd.h>
#include <unistd.h>

bool signals_catch(struct signals *signals, struct error *error) {
    struct sigaction hangup = {0};
    sigset_t caught;
    sigaction(SIGHUP, NULL, &hangup);
    signals->nohup = hangup.sa_handler == SIG_IGN;
    sigfillset(&caught);
    if (signals->nohup)
        sigdelset(&caught, SIGHUP);
    if (!process_reset_signals(true, error))
        return false;
    sigprocmask(SIG_SETMASK, &caught, NULL);
    signals->fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals->fd < 0)
        return error_set(error, ERROR_SYSTEM, "cannot catch signals: %m; raise nofile");
    return true;
}

static bool is_from_usher(const struct signalfd_siginfo *info) {
    if (info->ssi_code == SI_TIMER)
        return info->ssi_signo == SIGCONT;
    return info->ssi_code == SI_USER && info->ssi_pid == (unsigned)getpid();
}

struct event signals_take(const struct signals *signals) {
    struct signalfd_siginfo info;
    if (read(signals->fd, &info, sizeof info) != sizeof info)
        return (struct event){.kind = EVENT_NONE};
    if (info.ssi_signo == SIGCHLD || is_from_usher(&info))
        return (struct event){.kind = EVENT_NONE};
    return (struct event){.kind = EVENT_SIGNAL,
                          .signal = (int)info.ssi_signo,
                          .from_terminal = info.ssi_code == SI_KERNEL};
}

void signals_wake_after(long long deadline) {
    long long wake_ms = deadline + 1;
    struct sigevent wake = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    struct itimerspec when = {.it_value = {wake_ms / 1000, wake_ms % 1000 * 1000000}};
    timer_t timer;
    if (timer_create(CLOCK_MONOTONIC, &wake, &timer) == 0)
        timer_settime(timer, TIMER_ABSTIME, &when, NULL);
}
