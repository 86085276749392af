// Apart from process.c, since usher-root spares no signal.
#include "lib/base/process.h"

bool process_reset_signals(bool keep_nohup, struct error *error) {
    struct sigaction hangup = {0};
    if (keep_nohup)
        sigaction(SIGHUP, NULL, &hangup);
    if (!process_default_signals(hangup.sa_handler == SIG_IGN ? SIGHUP : 0))
        return error_set(error, ERROR_SYSTEM, "cannot reset signals: %m; try again");
    return true;
}
