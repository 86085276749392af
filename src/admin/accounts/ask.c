#include "admin/accounts/ask.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/config/secret_files.h"
#include "lib/launch/launch.h"
#include "lib/protocol/records.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
    MAX_REPORT_BYTES = 256 * 1024 * 1024,
    PACKET_BYTES = 4096, // less than the smallest buffer that a socket can have
    LOOK_MS = 1000,
    MOST_LOOKS_STOPPED = 3, // more than one, since after Ctrl-Z this process may wake first
};

// If the other side has refused and gone, its report says why.
static void send_secrets(int socket, const char *text) {
    for (size_t left = strlen(text); left > 0;) {
        ssize_t sent = send(socket, text, MIN(left, PACKET_BYTES), MSG_NOSIGNAL);
        if (sent <= 0)
            return;
        text += sent;
        left -= (size_t)sent;
    }
}

static char *operand_of(const struct ask *ask) {
    if (ask->secrets)
        return text_format("%zu %s", strlen(ask->secrets),
                           ask->part ? ask->part : SECRETS_DEFAULT_PART);
    if (ask->part)
        return text_copy(ask->part);
    return text_copy(ask->project ? ask->project : "");
}

static bool start(const struct ask *ask, struct child *child, struct error *error) {
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    AUTO_FREE char *command = text_copy(ask->command);
    AUTO_FREE char *operand = operand_of(ask);
    const struct launch launch = {.member = ask->member ? ask->member : "",
                                  .action = "accounts",
                                  .harness = "",
                                  .args = (char *[]){command, operand, NULL}};
    if (null < 0)
        return error_set(error, ERROR_SYSTEM, "cannot open /dev/null: %m; restore it");
    return launch_spawn(&launch, (int[]){null, null, null}, -1, child, error);
}

static bool explain_end(int status, struct error *error) {
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        return error_set(error, ERROR_STALLED,
                         "stuck while changing accounts; check syslog and the directory service, "
                         "and repeat the command");
    if (status != 0)
        return error_set(error, ERROR_SYSTEM, "the command was cut short; repeat it");
    return true;
}

static bool is_stopped(pid_t pid) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 && info.si_pid == pid;
}

// False if the child stays stopped. A member can stop a step that runs as them, and its alarm
// would then never end it.
static bool hear_to_end(pid_t pid, struct records *heard) {
    int looks_stopped = 0;
    while (heard->fd >= 0 && looks_stopped < MOST_LOOKS_STOPPED) {
        poll(&(struct pollfd){.fd = heard->fd, .events = POLLIN}, 1, LOOK_MS);
        records_read(heard);
        looks_stopped = is_stopped(pid) ? looks_stopped + 1 : 0;
    }
    return heard->fd < 0;
}

static bool give_up(const struct ask *ask, pid_t pid, struct error *error) {
    kill(pid, SIGKILL); // only root may; for another caller it stays, with nobody to report to
    return error_set(error, ERROR_STALLED,
                     "process %d was stopped in its work for %s; end what stops it, and repeat",
                     pid, ask->member ? ask->member : ask->command);
}

bool ask_accounts(const struct ask *ask, struct list *records, struct error *error) {
    struct child child;
    int status = -1;
    signal(SIGCHLD, SIG_DFL); // ignored, it would leave no status to wait for
    if (!start(ask, &child, error))
        return false;
    if (ask->secrets)
        send_secrets(child.control, ask->secrets);
    close(child.control);
    struct records heard = {.fd = child.reports, .limit = MAX_REPORT_BYTES};
    bool is_whole = hear_to_end(child.pid, &heard);
    list_add_all(records, heard.whole.items);
    records_clear(&heard);
    if (is_whole)
        waitpid(child.pid, &status, WUNTRACED);
    if (!is_whole || WIFSTOPPED(status))
        return give_up(ask, child.pid, error);
    return !records_error(records, error) && explain_end(status, error);
}

bool ask_for_change(const struct ask *ask, struct error *error) {
    AUTO_LIST struct list records = {0};
    return ask_accounts(ask, &records, error);
}
