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
    // Whatever it tells of: the SIGCHLD for a stop is lost while an earlier one is pending.
    if (info.ssi_signo == SIGCHLD)
        return (struct event){.kind = EVENT_KEEPER_PAUSED};
    if (is_from_usher(&info))
        return (struct event){.kind = EVENT_NONE};
    return (struct event){.kind = EVENT_SIGNAL,
                          .signal = (int)info.ssi_signo,
                          .from_terminal = info.ssi_code == SI_KERNEL};
}
