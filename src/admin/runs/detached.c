#include "admin/runs/detached.h"

#include "admin/directory.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/name.h"
#include "lib/base/proc.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/runs/held.h"

#include <poll.h>

enum {
    PATIENCE_MS = 15000,
    PAUSE_MS = 2,
};

// An account that has gone, or whose directory is down, is nobody's uid.
static uid_t uid_of(const char *member) {
    const struct account *account;
    struct error unused;
    if (!directory_find_account(member, &account, &unused) || !account)
        return (uid_t)-1;
    return account->uid;
}

static const char *keep_text(struct runs *runs, const char *text) {
    list_add(&runs->records, text);
    return runs->records.items[runs->records.count - 1];
}

static void append_row(struct runs *runs, const struct held *record, uid_t caller, pid_t holder) {
    runs->rows = allocated(reallocarray(runs->rows, runs->count + 1, sizeof *runs->rows));
    struct row *row = &runs->rows[runs->count++];
    *row = (struct row){.caller = caller,
                        .member = uid_of(record->member),
                        .cgroup = "",
                        .age_ms = process_clock_ms() - record->started_ms,
                        .holder = holder,
                        .held_state = HELD_ENDED};
    row->run = keep_text(runs, record->run);
    row->harness = keep_text(runs, record->harness);
    row->id = keep_text(runs, record->id);
}

// Gives the next holder among `pids` from `*next` on, or 0.
static pid_t next_holder(const struct list *pids, size_t *next, struct held *record,
                         uid_t *caller) {
    while (*next < pids->count) {
        id_t pid;
        if (!name_to_id(pids->items[(*next)++], &pid))
            continue;
        AUTO_CLOSE int process = proc_open((pid_t)pid);
        if (process >= 0 && held_read(process, record, caller))
            return (pid_t)pid;
    }
    return 0;
}

// A run that the census lacks has ended, whatever its holder has noticed so far; unless it started
// after the census did.
void detached_add(struct runs *runs) {
    AUTO_LIST struct list pids = {0};
    size_t listed = runs->count;
    size_t next = 0;
    struct held record;
    uid_t caller;
    file_list(AT_FDCWD, "/proc", &pids);
    for (pid_t holder; (holder = next_holder(&pids, &next, &record, &caller));) {
        const struct runs census = {.rows = runs->rows, .count = listed};
        const struct row *live = runs_find(&census, record.run);
        if (live && live->caller == caller) {
            runs->rows[live - runs->rows].holder = holder;
            runs->rows[live - runs->rows].held_state = (int)record.state;
        } else if (!live && (record.state == HELD_ENDED || record.started_ms < runs->asked_ms)) {
            append_row(runs, &record, caller, holder);
        }
    }
    runs_sort(runs);
}

static void mark_children(struct runs *runs, pid_t holder) {
    AUTO_FCLOSE FILE *children = proc_open_children(holder, holder);
    for (pid_t child; children && proc_next_pid(children, &child);)
        for (size_t i = 0; i < runs->count; i++)
            if (runs->rows[i].keeper == child)
                runs->rows[i].holder = holder;
}

// Such a holder has no record yet, but the run's keeper is its child.
static void mark_starting(struct runs *runs) {
    AUTO_LIST struct list pids = {0};
    file_list(AT_FDCWD, "/proc", &pids);
    for (size_t i = 0; i < pids.count; i++) {
        id_t pid;
        if (!name_to_id(pids.items[i], &pid))
            continue;
        AUTO_CLOSE int process = proc_open((pid_t)pid);
        if (process >= 0 && held_has_name(process))
            mark_children(runs, (pid_t)pid);
    }
}

void detached_drop(struct runs *runs) {
    size_t kept = 0;
    mark_starting(runs);
    for (size_t i = 0; i < runs->count; i++)
        if (!runs->rows[i].holder)
            runs->rows[kept++] = runs->rows[i];
    runs->count = kept;
}

void detached_mark_ended(struct runs *runs) {
    for (size_t i = 0; i < runs->count; i++)
        if (runs->rows[i].holder)
            runs->rows[i].held_state = HELD_ENDED;
}

// A descriptor for the row's holder, or -1 if that has gone.
static int open_holder(const struct row *row) {
    int process = row->held_state == HELD_ENDED ? proc_open(row->holder) : -1;
    struct held record;
    uid_t caller;
    if (process >= 0 && held_read(process, &record, &caller) && text_is(record.run, row->run))
        return process;
    cleanup_fd(&process);
    return -1;
}

static bool await_holder(const struct row *row, long long deadline) {
    for (;;) {
        AUTO_CLOSE int process = open_holder(row);
        if (process < 0)
            return true;
        if (process_clock_ms() > deadline)
            return false;
        poll(NULL, 0, PAUSE_MS);
    }
}

// Gives a row whose holder stays, or NULL. A signal that fails shows in the same way.
static const struct row *end_holders(const struct runs *runs, int signal) {
    for (size_t i = 0; i < runs->count; i++) {
        AUTO_CLOSE int process = open_holder(&runs->rows[i]);
        if (process >= 0 && proc_signal(process, signal))
            proc_signal(process, SIGCONT);
    }
    long long deadline = process_clock_ms() + PATIENCE_MS;
    for (size_t i = 0; i < runs->count; i++)
        if (!await_holder(&runs->rows[i], deadline))
            return &runs->rows[i];
    return NULL;
}

// Any account can pass for a holder, and must not be able to fail root's stop or erase by that.
bool detached_forget_ended(const struct runs *runs, struct error *error) {
    const struct row *left = end_holders(runs, SIGTERM);
    if (left)
        left = end_holders(runs, SIGKILL);
    if (left)
        return error_set(error, ERROR_STALLED,
                         "the run %s is still kept; kill its usher, the process %d", left->run,
                         left->holder);
    return true;
}

bool detached_forget_member(const char *member, struct error *error) {
    AUTO_RUNS struct runs runs = {0};
    AUTO_LIST struct list pids = {0};
    uid_t uid = uid_of(member);
    size_t next = 0;
    struct held record;
    uid_t caller;
    if (!file_list(AT_FDCWD, "/proc", &pids))
        return error_cannot(error, "read", "/proc");
    for (pid_t holder; (holder = next_holder(&pids, &next, &record, &caller));)
        if (text_is(record.member, member) || (uid != (uid_t)-1 && uid_of(record.member) == uid))
            append_row(&runs, &record, caller, holder);
    return detached_forget_ended(&runs, error);
}
