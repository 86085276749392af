// A limit on each step that waits for something outside usher. Once usher-root is wholly root its
// caller cannot end it, so it has to end by itself.
#pragma once

enum watched_step {
    WATCH_LOOKUPS,
    WATCH_PAM,
    WATCH_REGISTERING,
    WATCH_SYSLOG,
};

// Tells `usher` what comes next, unless the decision has been made. If that takes too long, the
// program ends with ERROR_STALLED.
void watchdog_start(enum watched_step step);

void watchdog_stop(void);

// Call it before the last message: the program is killed if nobody takes that within seconds.
void watchdog_limit_exit(void);
