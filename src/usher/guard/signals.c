#include "usher/guard/signals.h"

#include "lib/base/cleanup.h"

#include <sys/signalfd.h>
#include <unistd.h>

// A blocked signal is queued even if the caller left it ignored, so few need their default back.
// The harness's are reset by the root phase and the driver.
void signals_block(struct signals *signals, bool keep_pending) {
    struct sigaction hangup = {0};
    sigset_t inherited;
    sigaction(SIGHUP, NULL, &hangup);
    signals->nohup = hangup.sa_handler == SIG_IGN;
    sigfillset(&signals->caught);
    if (signals->nohup)
        sigdelset(&signals->caught, SIGHUP);
    sigemptyset(&inherited);
    sigprocmask(SIG_SETMASK, &signals->caught, &inherited);
    if (!keep_pending && !sigisemptyset(&inherited))
        while (sigtimedwait(&inherited, NULL, &(struct timespec){0}) > 0)
            continue;
    signal(SIGCHLD, SIG_DFL); // or the kernel would reap the keeper, and free its pid
}

bool signals_open(struct signals *signals, struct error *error) {
    // usher unblocks these: to suspend itself, and while it waits for a reader at the end.
    static const int obeyed[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGTERM, SIGINT};
    for (size_t i = 0; i < COUNT(obeyed); i++)
        signal(obeyed[i], SIG_DFL);
    signals->fd = signalfd(-1, &signals->caught, SFD_CLOEXEC | SFD_NONBLOCK);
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
