#include "broker/janitor.h"

#include "broker/ledger/prefixes.h"
#include "broker/ledger/upkeep.h"
#include "broker/log.h"
#include "broker/traffic/files.h"
#include "broker/trust_files.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/io.h"
#include "lib/base/paths.h"
#include "lib/base/process.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#define ROUND_MS 10000
#define ROUNDS_IN_HOUR 360

static void tidy(struct database *ledger) {
    static unsigned rounds;
    struct error error;
    if (rounds++ % ROUNDS_IN_HOUR == 0)
        traffic_files_expire();
    trust_files_sweep();
    database_begin_writing(ledger);
    entry_settle_abandoned(ledger);
    prefixes_expire(ledger);
    if (database_end(ledger, &error))
        upkeep_reserve_room(ledger);
    else
        log_line("%s", error.message);
}

// While the ledger is open here, SQLite keeps its log, and with it the room that is reserved there.
static int keep_ledger(int lifeline) {
    const int kept[] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, lifeline};
    AUTO_DATABASE struct database ledger = {.is_patient = true};
    struct error error = {0};
    process_close_all_but(kept, COUNT(kept));
    prctl(PR_SET_NAME, "usher-janitor");
    if (!file_exists(PATH_LEDGER))
        log_line("there is no ledger, so a new one begins, with nothing spent");
    bool is_ready = database_create(&ledger, &error);
    ledger.is_patient = false;
    if (is_ready)
        tidy(&ledger);
    write_all(lifeline, &error, sizeof error);
    if (!is_ready)
        return EXIT_FAILURE;
    while (poll(&(struct pollfd){.fd = lifeline, .events = POLLIN}, 1, ROUND_MS) == 0)
        tidy(&ledger);
    return EXIT_SUCCESS;
}

bool janitor_start(int *lifeline, struct error *error) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(error, ERROR_SYSTEM, "cannot make a socket: %m; raise the limits");
    pid_t child = fork();
    if (child == 0)
        exit(keep_ledger(ends[1]));
    close(ends[1]);
    *lifeline = ends[0];
    if (child < 0 || read(*lifeline, error, sizeof *error) != sizeof *error)
        return error_set(error, ERROR_SYSTEM, "cannot start a process: %m; raise the limits");
    return error->message[0] == '\0';
}

void janitor_stop(int lifeline) {
    char byte;
    shutdown(lifeline, SHUT_WR);
    recv(lifeline, &byte, sizeof byte, 0);
}
