#include "broker/proxy/server.h"

#include "broker/log.h"
#include "broker/proxy/admission.h"
#include "broker/proxy/client.h"
#include "broker/proxy/forward.h"
#include "lib/base/cleanup.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <sys/signalfd.h>

enum {
    ROUND_MS = 100, // how often hang-ups and waiting requests are looked at
    // After a hang-up the answer is read on for this long, since its end has the exact usage.
    // Reading on for longer would have the member pay for more that nobody wants.
    DRAIN_MS = 5000,
};

enum watched {
    WATCH_PROCESS,
    WATCH_SIGNALS,
    WATCH_LISTENER,
    WATCH_CLIENTS,
    WATCH_COUNT
};

struct server {
    struct run *run;
    struct MHD_Daemon *http;
    struct pollfd watched[WATCH_COUNT];
    long long next_round_ms;
};

static void interrupt(int signal) {
    (void)signal;
}

static int watch_signals(void) {
    const struct sigaction without_restart = {.sa_handler = interrupt};
    sigset_t endings = process_signal_set(SIGTERM);
    sigaddset(&endings, SIGINT);
    sigaction(SIGALRM, &without_restart, NULL);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    return signalfd(-1, &endings, SFD_CLOEXEC);
}

static void end_run(struct server *server) {
    struct run *run = server->run;
    close(run->listener);
    run->listener = -1;
    server->watched[WATCH_PROCESS].fd = -1;
    server->watched[WATCH_SIGNALS].fd = -1;
    server->watched[WATCH_LISTENER].fd = -1;
    for (struct exchange *each = run->exchanges; each; each = each->next)
        client_drop(each);
}

// The member may have kept a copy of the listener, and can make it block, shut it, or bind it anew.
static void accept_client(struct server *server) {
    struct sockaddr_in peer = {0};
    socklen_t size = sizeof peer;
    const int on = 1;
    const struct linger close_at_once = {0};
    alarm(1);
    int fd = accept4(server->run->listener, (struct sockaddr *)&peer, &size, SOCK_CLOEXEC);
    alarm(0);
    if (fd < 0 && (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED))
        return;
    if (fd < 0 || !run_is_on_loopback(fd)) {
        log_line("a run of %s has lost its listener on 127.0.0.1", server->run->member);
        cleanup_fd(&fd);
        end_run(server);
        return;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &close_at_once, sizeof close_at_once);
    MHD_add_connection(server->http, fd, (struct sockaddr *)&peer, size); // or closes it
}

static void await_anything(struct server *server) {
    struct curl_waitfd waited[WATCH_COUNT];
    unsigned count = 0;
    for (size_t i = 0; i < WATCH_COUNT; i++)
        if (server->watched[i].fd >= 0)
            waited[count++] = (struct curl_waitfd){server->watched[i].fd, CURL_WAIT_POLLIN, 0};
    MHD_UNSIGNED_LONG_LONG wanted_ms = INT_MAX;
    int limit_ms = server->run->exchanges ? ROUND_MS : INT_MAX;
    if (MHD_get_timeout(server->http, &wanted_ms) == MHD_YES && wanted_ms < (unsigned)limit_ms)
        limit_ms = (int)wanted_ms;
    curl_multi_wait(server->run->transfers, waited, count, limit_ms, NULL);
    // libcurl does not tell of a hang-up or an error on them.
    poll(server->watched, WATCH_CLIENTS, 0);
}

// Where the provider may have fetched input, no estimate will do, so the answer is read to its end.
static bool has_drained_enough(const struct exchange *exchange) {
    if (!exchange->transfer || !exchange->left_ms || exchange->call.may_fetch_input)
        return false;
    return process_clock_ms() - exchange->left_ms >= DRAIN_MS;
}

// Requests of one run wait for the same budgets, so while the oldest waits, the rest would too.
static void make_round(struct run *run) {
    bool is_blocked = false;
    for (struct exchange *each = run->exchanges; each; each = each->next) {
        client_check(each);
        if (has_drained_enough(each))
            forward_give_up(each);
        if (each->stage == STAGE_WAITING && !each->left_ms && !is_blocked) {
            admission_decide(each);
            is_blocked = each->stage == STAGE_WAITING;
        }
    }
}

// Gives whether any transfer is left.
static bool delete_finished(struct run *run) {
    bool has_transfer = false;
    struct exchange *next;
    for (struct exchange *each = run->exchanges; each; each = next) {
        next = each->next;
        if (each->transfer)
            has_transfer = true;
        else if (!each->connection)
            exchange_delete(each);
    }
    return has_transfer;
}

// Gives whether there is more to do.
static bool turn(struct server *server) {
    struct run *run = server->run;
    await_anything(server);
    if (server->watched[WATCH_PROCESS].revents || server->watched[WATCH_SIGNALS].revents)
        end_run(server);
    else if (server->watched[WATCH_LISTENER].revents)
        accept_client(server);
    MHD_run(server->http);
    if (process_clock_ms() >= server->next_round_ms) {
        make_round(run);
        server->next_round_ms = process_clock_ms() + ROUND_MS;
    }
    forward_advance(run);
    MHD_run(server->http);
    bool has_transfer = delete_finished(run);
    return has_transfer || run->listener >= 0;
}

void server_serve(struct run *run) {
    struct server server = {.run = run, .http = client_start_server(run)};
    struct error error;
    if (!server.http) {
        log_line("cannot serve a run of %s: %m; raise the broker's limits", run->member);
        return;
    }
    server.watched[WATCH_PROCESS].fd = run->pidfd;
    server.watched[WATCH_SIGNALS].fd = watch_signals();
    server.watched[WATCH_LISTENER].fd = run->listener;
    server.watched[WATCH_CLIENTS].fd =
        MHD_get_daemon_info(server.http, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    for (size_t i = 0; i < WATCH_COUNT; i++)
        server.watched[i].events = POLLIN;
    fcntl(run->listener, F_SETFL, O_NONBLOCK);
    run->transfers = allocated(curl_multi_init());
    if (!database_open(&run->ledger, &error)) // now, while the harness is still starting
        log_line("%s", error.message);
    while (turn(&server)) {
    }
    curl_multi_cleanup(run->transfers);
    database_close(&run->ledger);
}
