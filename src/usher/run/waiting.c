#include "usher/run/waiting.h"

#include "lib/base/process.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <unistd.h>

enum {
    AGAIN_MS = 50 // the first signal may come just before the call that waits
};

static volatile sig_atomic_t took_anothers_alarm;

long long waiting_earlier(long long one, long long other) {
    if (!one || !other)
        return one + other;
    return one < other ? one : other;
}

int waiting_poll_ms(long long deadline, long long now) {
    if (!deadline)
        return -1;
    if (deadline < now)
        return 0;
    return deadline - now > INT_MAX ? INT_MAX : (int)(deadline - now);
}

static struct timespec as_timespec(long long milliseconds) {
    return (struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000};
}

static bool start_timer(timer_t *timer, int signal, long long at, long long again_ms) {
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal};
    struct itimerspec when = {.it_value = as_timespec(at), .it_interval = as_timespec(again_ms)};
    if (timer_create(CLOCK_MONOTONIC, &event, timer) != 0)
        return false;
    timer_settime(*timer, TIMER_ABSTIME, &when, NULL);
    return true;
}

void waiting_wake_after(long long deadline) {
    timer_t timer;
    if (deadline)
        start_timer(&timer, SIGCONT, deadline + 1, 0);
}

static void on_alarm(__attribute__((unused)) int signal, siginfo_t *info,
                     __attribute__((unused)) void *context) {
    if (info->si_code != SI_TIMER)
        took_anothers_alarm = true;
}

static void restore_alarm(const struct wait_limit *limit) {
    pthread_sigmask(SIG_SETMASK, &limit->former_mask, NULL);
    sigaction(SIGALRM, &limit->former_action, NULL);
    if (took_anothers_alarm) // it now does what it would have done
        sigqueue(getpid(), SIGALRM, (union sigval){0});
    took_anothers_alarm = false;
}

void waiting_limit(struct wait_limit *limit, long long deadline) {
    struct sigaction interrupt = {.sa_sigaction = on_alarm, .sa_flags = SA_SIGINFO};
    sigset_t alarm_only = process_signal_set(SIGALRM);
    limit->is_set = false;
    if (!deadline)
        return;
    sigaction(SIGALRM, &interrupt, &limit->former_action);
    pthread_sigmask(SIG_UNBLOCK, &alarm_only, &limit->former_mask);
    limit->is_set = start_timer(&limit->timer, SIGALRM, deadline, AGAIN_MS);
    if (!limit->is_set)
        restore_alarm(limit);
}

void waiting_lift(const struct wait_limit *limit) {
    if (!limit->is_set)
        return;
    int cause = errno;
    timer_delete(limit->timer);
    restore_alarm(limit);
    errno = cause;
}
