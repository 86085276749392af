#include "broker/back/back.h"

#include "broker/back/transfer.h"
#include "broker/front/front.h"
#include "broker/log.h"
#include "broker/proxy_grant.h"
#include "broker/tunnel/relay.h"
#include "broker/watch.h"
#include "lib/base/cleanup.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

#include <limits.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

enum {
    ROUND_MS = 50, // how often waiting requests and growing answers are looked at
    MOST_EXCHANGES = 1024,
    MOST_KEPT_CONNECTIONS = 64,
    RELAY_GRACE_MS = 1000, // after the run, for what its tools wrote last
    // How long it goes on after the run, for counts that have not come or rows that it cannot
    // write.
    AFTER_RUN_MS = 24 * 3600 * 1000,
    AFTER_SIGNAL_MS = 30 * 1000,
};

struct back {
    struct run *run;
    int signals; // -1 once one has come
    struct watches watches;
    long long next_round_ms;
    long long deadline_ms;
    long long relays_end_ms;
};

static int watch_signals(void) {
    sigset_t endings = process_signal_set(SIGTERM);
    sigaddset(&endings, SIGINT);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    return signalfd(-1, &endings, SFD_CLOEXEC);
}

static void end_front(const struct run *run) {
    int status = 0;
    kill(run->front, SIGKILL);
    waitpid(run->front, &status, 0);
    if (WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL)
        log_line("the front of a run of %s died of signal %d", run->member, WTERMSIG(status));
    else if (WIFEXITED(status) && WEXITSTATUS(status) == FRONT_LOST_LISTENER)
        log_line("a run of %s has lost its listener on 127.0.0.1", run->member);
    else if (WIFEXITED(status) && WEXITSTATUS(status) != EXIT_SUCCESS)
        log_line("cannot serve a run of %s; raise the broker's limits, and let it use seccomp",
                 run->member);
}

static void end_run(struct back *back, long long patience_ms) {
    struct run *run = back->run;
    back->deadline_ms = process_clock_ms() + patience_ms;
    back->next_round_ms = 0;
    if (run->control < 0)
        return;
    back->relays_end_ms = process_clock_ms() + RELAY_GRACE_MS;
    proxy_grant_release(run);
    end_front(run);
    close(run->control);
    run->control = -1;
    for (struct exchange *each = run->exchanges; each; each = each->next)
        exchange_drop_client(each);
}

static void keep_a_spare(struct back *back) {
    size_t count = 0;
    for (const struct exchange *each = back->run->exchanges; each; each = each->next, count++)
        if (each->stage == STAGE_SPARE)
            return;
    if (back->run->control < 0 || count >= MOST_EXCHANGES)
        return;
    if (!exchange_offer(back->run))
        end_run(back, AFTER_RUN_MS);
}

// libcurl does not tell of a hang-up or an error on them, so they are polled again.
static void await_anything(struct back *back) {
    const struct exchange *first = back->run->exchanges;
    struct pollfd *all = watches_all(&back->watches);
    size_t count = watches_count(&back->watches);
    AUTO_FREE struct curl_waitfd *waited = allocated(calloc(count, sizeof *waited));
    for (size_t i = 0; i < count; i++) {
        waited[i].fd = all[i].fd;
        waited[i].events = (short)((all[i].events & POLLIN ? CURL_WAIT_POLLIN : 0) |
                                   (all[i].events & POLLOUT ? CURL_WAIT_POLLOUT : 0));
    }
    bool is_idle = first && first->stage == STAGE_SPARE;
    curl_multi_wait(back->run->transfers, waited, (unsigned)count, is_idle ? INT_MAX : ROUND_MS,
                    NULL);
    poll(all, count, 0);
}

static void take_events(struct back *back) {
    struct run *run = back->run;
    struct watches *watches = &back->watches;
    watches_reset(watches);
    size_t signals = watches_add(watches, back->signals, POLLIN);
    size_t harness = watches_add(watches, run->control >= 0 ? run->pidfd : -1, POLLIN);
    size_t front = watches_add(watches, run->control, POLLIN);
    size_t index = watches_count(watches);
    for (const struct exchange *each = run->exchanges; each; each = each->next)
        watches_add(watches, each->channel, exchange_wanted_events(each));
    relay_watch_all(run, watches);
    await_anything(back);

    relay_advance_all(run, watches);
    for (struct exchange *each = run->exchanges; each; each = each->next, index++) {
        int events = watches_events(watches, index);
        if (events & ~POLLOUT)
            exchange_receive(each, events & (POLLHUP | POLLERR));
    }
    if (watches_events(watches, harness) || watches_events(watches, front))
        end_run(back, AFTER_RUN_MS);
    if (watches_events(watches, signals)) {
        back->signals = -1;
        end_run(back, AFTER_SIGNAL_MS);
        relay_end_all(run, false);
    }
}

static struct exchange *first_waiting(const struct run *run) {
    struct exchange *first = NULL;
    for (struct exchange *each = run->exchanges; each; each = each->next) {
        bool waits = each->stage == STAGE_WAITING && each->channel >= 0;
        if (waits && (!first || each->ticket < first->ticket))
            first = each;
    }
    return first;
}

// Requests of one run wait for the same budgets, so while the first waits, the rest would too.
static void decide_waiting(const struct run *run) {
    struct exchange *first;
    while ((first = first_waiting(run))) {
        first->handler->decide(first);
        if (first->stage == STAGE_WAITING)
            return;
    }
}

static void tend(struct exchange *exchange, bool is_round) {
    bool is_over = exchange->channel < 0 && !exchange->transfer;
    bool is_busy = false;
    if (exchange->state && (is_round || is_over))
        is_busy = exchange->handler->tick(exchange);
    exchange_send(exchange);
    if (is_over && !is_busy)
        exchange_delete(exchange);
}

static void tend_exchanges(const struct run *run, bool is_round) {
    struct exchange *next;
    for (struct exchange *each = run->exchanges; each; each = next) {
        next = each->next;
        tend(each, is_round);
    }
}

// A local port is shared by the member's runs, so its client may be of one that still lives.
static void end_relays_if_due(struct back *back) {
    if (process_clock_ms() < back->relays_end_ms)
        return;
    relay_end_all(back->run, locks_is_present(back->run->uid));
    back->relays_end_ms = process_clock_ms() + RELAY_GRACE_MS;
}

static void turn(struct back *back) {
    take_events(back);
    bool is_round = process_clock_ms() >= back->next_round_ms;
    if (is_round) {
        back->next_round_ms = process_clock_ms() + ROUND_MS;
        decide_waiting(back->run);
    }
    transfer_advance(back->run);
    tend_exchanges(back->run, is_round);
    end_relays_if_due(back);
    keep_a_spare(back);
}

void back_serve(struct run *run) {
    struct back back = {.run = run,
                        .signals = watch_signals(),
                        .deadline_ms = LLONG_MAX,
                        .relays_end_ms = LLONG_MAX};
    struct error error;
    run->transfers = allocated(curl_multi_init());
    curl_multi_setopt(run->transfers, CURLMOPT_MAXCONNECTS, (long)MOST_KEPT_CONNECTIONS);
    keep_a_spare(&back);
    if (run->api &&
        !database_open(&run->ledger, &error)) // now, while the harness is still starting
        log_line("%s", error.message);
    while (run->relays || (run->exchanges && process_clock_ms() < back.deadline_ms))
        turn(&back);
    if (run->exchanges)
        log_line("a request of %s keeps its last estimate, in place of its count", run->member);
    buffer_clear(&back.watches.entries);
    database_close(&run->ledger);
}
