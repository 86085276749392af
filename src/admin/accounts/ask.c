#include "admin/accounts/ask.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/config/secret_files.h"
#include "lib/launch/launch.h"
#include "lib/protocol/records.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
    MAX_REPORT_BYTES = 256 * 1024 * 1024,
    PACKET_BYTES = 4096, // less than the smallest buffer that a socket can have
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
    while (heard.fd >= 0) {
        poll(&(struct pollfd){.fd = heard.fd, .events = POLLIN}, 1, -1);
        records_read(&heard);
    }
    waitpid(child.pid, &status, 0);
    list_add_all(records, heard.whole.items);
    records_clear(&heard);
    return !records_error(records, error) && explain_end(status, error);
}

bool ask_for_change(const struct ask *ask, struct error *error) {
    AUTO_LIST struct list records = {0};
    return ask_accounts(ask, &records, error);
}
