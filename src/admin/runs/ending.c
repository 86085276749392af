#include "admin/runs/ending.h"

#include "lib/base/cleanup.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/keeper/keeper.h"
#include "lib/runs/run_cgroup.h"

#include <poll.h>
#include <sys/param.h>
#include <sys/syscall.h>

enum {
    BATCH = 500,  // pidfds that are open at once, well within the usual nofile
    KILL_NOW = 0, // as a grace
    FIRST_PAUSE_MS = 2,
    LONGEST_PAUSE_MS = 200,
    PATIENCE_MS = 60000, // after the KILL
};

static bool cannot_signal(const struct row *row, struct error *error) {
    return error_set(
        error, ERROR_NOT_PRIVILEGED,
        "cannot signal the run %s: %m; stop it as its caller, or as root with CAP_KILL", row->run);
}

// CONT too, since a keeper that was sent SIGSTOP would not hear.
static bool signal_keeper(int keeper, int grace_ms) {
    siginfo_t info = {.si_signo = KEEPER_STOP_SIGNAL, .si_code = SI_QUEUE};
    info.si_value.sival_int = grace_ms;
    if (syscall(SYS_pidfd_send_signal, keeper, info.si_signo, &info, 0) != 0)
        return errno == ESRCH;
    syscall(SYS_pidfd_send_signal, keeper, SIGCONT, NULL, 0);
    return true;
}

static bool open_keepers(const struct row *rows, size_t count, int *keepers, struct error *error) {
    for (size_t i = 0; i < count; i++) {
        if (!rows[i].keeper)
            continue;
        keepers[i] = (int)syscall(SYS_pidfd_open, rows[i].keeper, 0);
        if (keepers[i] < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
            return error_set(error, ERROR_SYSTEM, "cannot reach the runs: %m; raise nofile");
    }
    return true;
}

// A keeper that is still listed after its pidfd was opened cannot have given its pid to another.
static bool signal_listed(const struct row *rows, size_t count, const int *keepers, int grace_ms,
                          struct error *error) {
    AUTO_RUNS struct runs now = {0};
    AUTO_LIST struct list unkept = {0};
    if (!runs_list(&now, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct row *row = runs_find(&now, rows[i].run);
        if (!row)
            continue;
        if (row->keeper && keepers[i] >= 0 && !signal_keeper(keepers[i], grace_ms))
            return cannot_signal(row, error);
        if (*row->cgroup && grace_ms == KILL_NOW && !row->keeper && !run_cgroup_kill(row->cgroup))
            return cannot_signal(row, error);
        if (!row->keeper && grace_ms != KILL_NOW)
            list_add(&unkept, row->run);
    }
    return unkept.count == 0 || runs_terminate(&unkept, error);
}

static bool signal_batch(const struct row *rows, size_t count, int grace_ms, struct error *error) {
    int keepers[BATCH];
    for (size_t i = 0; i < count; i++)
        keepers[i] = -1;
    bool done = open_keepers(rows, count, keepers, error) &&
                signal_listed(rows, count, keepers, grace_ms, error);
    for (size_t i = 0; i < count; i++)
        cleanup_fd(&keepers[i]);
    return done;
}

static bool signal_all(const struct runs *runs, int grace_ms, struct error *error) {
    for (size_t first = 0; first < runs->count; first += BATCH)
        if (!signal_batch(runs->rows + first, MIN(runs->count - first, BATCH), grace_ms, error))
            return false;
    return true;
}

static bool list_left(const struct runs *chosen, struct runs *left, struct error *error) {
    size_t kept = 0;
    if (!runs_list(left, error))
        return false;
    for (size_t i = 0; i < left->count; i++)
        if (runs_find(chosen, left->rows[i].run))
            left->rows[kept++] = left->rows[i];
    left->count = kept;
    return true;
}

bool ending_of_runs(const struct runs *chosen, int grace_ms, struct error *error) {
    if (!signal_all(chosen, grace_ms, error))
        return false;
    long long kill_at = process_clock_ms() + grace_ms;
    for (int pause_ms = FIRST_PAUSE_MS;; pause_ms = MIN(2 * pause_ms, LONGEST_PAUSE_MS)) {
        AUTO_RUNS struct runs left = {0};
        if (!list_left(chosen, &left, error))
            return false;
        if (left.count == 0)
            return true;
        long long now = process_clock_ms();
        if (now > kill_at + PATIENCE_MS)
            return error_set(error, ERROR_STALLED,
                             "the run %s outlasts KILL; look for a process that is in state D",
                             left.rows[0].run);
        if (now >= kill_at && !signal_all(&left, KILL_NOW, error))
            return false;
        poll(NULL, 0, now < kill_at ? (int)MIN(pause_ms, kill_at - now) : pause_ms);
    }
}
