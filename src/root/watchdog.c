#include "root/watchdog.h"

#include "lib/base/io.h"
#include "lib/protocol/protocol.h"
#include "lib/protocol/report.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define EXIT_SECONDS 5

static const struct {
    const char *text;
    unsigned seconds;
} steps[] = {
    [WATCH_LOOKUPS] = {"looking up accounts; check the services in nsswitch.conf", 30},
    [WATCH_PAM] = {"asking PAM or syslog; check usher's PAM file, and what reads /dev/log", 30},
    [WATCH_REGISTERING] = {"registering the run; check the machine's load and memory", 30},
    [WATCH_SYSLOG] = {"writing the audit line to syslog; restart what reads /dev/log", 5},
};

// Made beforehand, since a signal handler may not format or allocate.
static struct {
    int fd, size;
    char text[128];
} last_words;

static void give_up(int number) {
    (void)number;
    watchdog_limit_exit();
    write_all(last_words.fd, last_words.text, (size_t)last_words.size);
    _exit(EXIT_REFUSED);
}

void watchdog_start(enum watched_step step) {
    const struct sigaction action = {.sa_handler = give_up, .sa_flags = SA_NODEFER};
    const char *text = steps[step].text;
    char *words = last_words.text;
    sigaction(SIGALRM, &action, NULL);
    alarm(steps[step].seconds);
    // The caller must have no way to come between a decision and its audit line.
    if (step == WATCH_LOOKUPS || step == WATCH_PAM)
        last_words.fd = report(RECORD_STEP, text) ? FD_REPORT : STDERR_FILENO;
    if (last_words.fd == FD_REPORT)
        last_words.size = 1 + sprintf(words, "%c%s stuck while %s", RECORD_ERROR,
                                      error_name(ERROR_STALLED), text);
    else
        last_words.size = sprintf(words, "usher: stuck while %s\n", text);
}

void watchdog_stop(void) {
    alarm(0);
}

void watchdog_limit_exit(void) {
    signal(SIGALRM, SIG_DFL);
    alarm(EXIT_SECONDS);
}
