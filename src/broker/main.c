// usher-broker: holds the providers' keys, and lends their use to runs. Its first process only
// accepts connections. Each gets a process of its own, which outlives a crash or a restart.
#include "broker/commands.h"
#include "broker/connection.h"
#include "broker/front/sandbox.h"
#include "broker/janitor.h"
#include "broker/listener.h"
#include "broker/log.h"
#include "broker/network.h"
#include "broker/settings.h"
#include "lib/base/cleanup.h"
#include "lib/base/paths.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/config/options.h"

#include <curl/curl.h>
#include <malloc.h>
#include <stdnoreturn.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#define PAUSE_AFTER_FAILURE_US 100000
#define TICK_US 10000
#define LARGE_BLOCK (1024 * 1024)

static const char help[] =
    "Usage: usher-broker [--backup FILE | --prune DAYS]\n"
    "Hold the keys that " PATH_BROKER_CONFIG " names, and serve `usher run --broker`.\n"
    "It stays in the foreground, and must not run as root. See usher-broker(8).\n"
    "\n"
    "      --backup FILE  only copy the ledger to a new file\n"
    "      --prune DAYS   only delete the ledger's rows that are older than that\n"
    "  -h, --help         show this\n"
    "      --version      show the version\n"
    "\n"
    "Example:\n"
    "  usher enter usher-broker " PKGLIBEXECDIR "/usher-broker\n";

static struct error error;
static int janitor = -1;

static noreturn void fail(void) {
    log_line("%s", error.message);
    exit(EXIT_REFUSED);
}

static void must(bool succeeded) {
    if (!succeeded)
        fail();
}

static bool check_account(void) {
    if (getuid() == 0 || geteuid() == 0)
        return error_set(&error, ERROR_USAGE, "it must not run as root; start it as usher-broker");
    return true;
}

static int take_arguments(int argc, char **argv) {
    if (text_is(argv[1], "--help") || text_is(argv[1], "-h"))
        return options_print(help);
    if (text_is(argv[1], "--version"))
        return options_print("usher-broker " PACKAGE_VERSION "\n");
    must(check_account());
    must(commands_run(argc, argv, &error));
    return EXIT_SUCCESS;
}

static bool become_the_only_one(struct locks *service) {
    if (!locks_open(service))
        return error_set(&error, ERROR_SYSTEM,
                         "cannot write in " PATH_BROKER_STATE ": %m; make that folder, owned by "
                         "usher-broker and with mode 0700");
    if (!locks_take_service(service))
        return error_set(&error, ERROR_SYSTEM, "another usher-broker is running; stop it first");
    return true;
}

// The first process of a container gets no signal that it does not handle.
static void leave(int signal) {
    (void)signal;
    janitor_stop(janitor); // NOLINT(bugprone-signal-handler,cert-sig30-c): two plain system calls
    _exit(EXIT_SUCCESS);
}

static void set_up_process(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    // Left to itself, glibc learns to keep a large body's memory for the rest of the run.
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK);
    mallopt(M_TRIM_THRESHOLD, LARGE_BLOCK);
    signal(SIGCHLD, SIG_IGN); // the kernel reaps them
    // A client that has gone, or a ledger that cannot grow, is an error like any other.
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

static void interrupt(int signal) {
    (void)signal;
}

// A peer can leave a lingering socket unread on the connection. Closing the connection then
// sleeps for as long as they chose, unless a signal comes.
static void close_promptly(struct connection *connection) {
    const struct itimerval ticking = {.it_interval.tv_usec = TICK_US, .it_value.tv_usec = TICK_US};
    const struct itimerval still = {0};
    signal(SIGALRM, interrupt);
    setitimer(ITIMER_REAL, &ticking, NULL);
    connection_close(connection);
    setitimer(ITIMER_REAL, &still, NULL);
}

static void start_worker(struct connection *connection, int listener, struct locks *service) {
    pid_t child = fork();
    if (child < 0)
        connection_refuse(connection);
    if (child != 0)
        return;
    // Among the defaults, SIGALRM ends a process whose peer says nothing.
    const int handled[] = {SIGALRM, SIGCHLD, SIGINT, SIGTERM};
    for (size_t i = 0; i < COUNT(handled); i++)
        signal(handled[i], SIG_DFL);
    close(listener);
    close(janitor);
    locks_close(service);
    connection_serve(connection);
    _exit(EXIT_SUCCESS); // the libraries' clean-up would take a millisecond of each launch
}

static void accept_connection(int listener, struct locks *service) {
    struct connection connection = {.socket = listener_accept(listener), .locks.fd = -1};
    if (connection.socket < 0) {
        usleep(PAUSE_AFTER_FAILURE_US);
        return;
    }
    if (connection_begin(&connection))
        start_worker(&connection, listener, service);
    close_promptly(&connection);
    network_refresh(); // while nobody waits, so that the next worker need not parse the policy
}

int main(int argc, char **argv) {
    struct locks service;
    int listener;
    must(process_repair_stdio(&error));
    umask(077);
    if (argc > 1)
        return take_arguments(argc, argv);
    must(check_account());
    must(process_reset_signals(false, &error));
    must(settings_load(&error));
    must(become_the_only_one(&service));
    set_up_process();
    must(janitor_start(&janitor, &error));
    signal(SIGTERM, leave);
    signal(SIGINT, leave);
    curl_global_init(CURL_GLOBAL_DEFAULT); // once, so that every run shares that memory
    must(sandbox_prepare(&error));
    must(listener_open(&listener, &error));
    listener_announce();
    for (;;)
        accept_connection(listener, &service);
}
