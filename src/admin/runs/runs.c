#include "admin/runs/runs.h"

#include "lib/base/cleanup.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/launch/launch.h"
#include "lib/protocol/records.h"
#include "lib/runs/run_cgroup.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#define MAX_ANSWER (256UL * 1024 * 1024)

// usher-root limits the time that this takes. `records` is filled in also when it fails.
static bool ask_census(const char *command, char **ids, struct list *records, struct error *error) {
    const struct launch launch = {
        .action = "census", .member = command, .harness = "", .args = ids};
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    struct child child;
    int status = -1;
    signal(SIGCHLD, SIG_DFL); // ignored, it would leave no status to wait for
    if (!launch_spawn(&launch, (int[]){null, null, null}, -1, &child, error))
        return false;
    struct records answer = {.fd = child.reports, .limit = MAX_ANSWER};
    while (answer.fd >= 0) {
        poll(&(struct pollfd){.fd = answer.fd, .events = POLLIN}, 1, -1);
        records_read(&answer);
    }
    close(child.control);
    waitpid(child.pid, &status, 0);
    *records = answer.whole;
    free(answer.partial);
    if (records_error(records, error))
        return false;
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        return error_set(error, ERROR_STALLED,
                         "stuck while reading /proc; look for a process that is in state D");
    return status == 0 || error_set(error, ERROR_SYSTEM, "cannot list the runs; try again");
}

static int compare_ids(const void *one, const void *other) {
    return strcmp(((const struct row *)one)->run, ((const struct row *)other)->run);
}

// Of a run's two rows, the keeper's comes first.
static int compare_rows(const void *one, const void *other) {
    int order = compare_ids(one, other);
    return order != 0 ? order : ((const struct row *)one)->keeper ? -1 : 1;
}

// A cgroup with neither a keeper nor a process is a run that is over, or has not begun.
static void join_rows(struct runs *runs) {
    size_t kept = 0;
    qsort(runs->rows, runs->count, sizeof *runs->rows, compare_rows);
    for (const struct row *row = runs->rows; row < runs->rows + runs->count; row++) {
        if (kept > 0 && text_is(row->run, runs->rows[kept - 1].run))
            runs->rows[kept - 1].cgroup = row->cgroup;
        else if (row->keeper || run_cgroup_count_processes(row->cgroup) > 0)
            runs->rows[kept++] = *row;
    }
    runs->count = kept;
}

static bool ask_for_rows(const char *command, struct runs *runs, struct error *error) {
    runs->asked_ms = process_clock_ms();
    bool is_whole = ask_census(command, NULL, &runs->records, error);
    runs->rows = allocated(calloc(runs->records.count + 1, sizeof *runs->rows));
    for (size_t i = 0; i < runs->records.count; i++) {
        char *record = runs->records.items[i];
        if (*record == RECORD_ROW && row_read(record + 1, &runs->rows[runs->count]))
            runs->count++;
    }
    join_rows(runs);
    // Only the policy says where the cgroups are. The keepers have been listed without it.
    runs->is_partial = !is_whole && error->code == ERROR_BAD_CONFIG;
    if (runs->is_partial)
        runs->why_partial = *error;
    return is_whole || runs->is_partial;
}

bool runs_list(struct runs *runs, struct error *error) {
    return ask_for_rows("list", runs, error);
}

bool runs_measure(struct runs *runs, struct error *error) {
    if (!ask_for_rows("measure", runs, error))
        return false;
    for (struct row *row = runs->rows; row < runs->rows + runs->count; row++) {
        if (!*row->cgroup)
            continue;
        row->processes = run_cgroup_count_processes(row->cgroup);
        run_cgroup_measure(row->cgroup, &row->cpu_ms, &row->memory);
    }
    return true;
}

bool runs_terminate(const struct list *ids, struct error *error) {
    AUTO_LIST struct list records = {0};
    return ask_census("term", ids->items, &records, error);
}

const struct row *runs_find(const struct runs *runs, const char *run) {
    const struct row key = {.run = run};
    return bsearch(&key, runs->rows, runs->count, sizeof key, compare_ids);
}

void runs_sort(struct runs *runs) {
    qsort(runs->rows, runs->count, sizeof *runs->rows, compare_ids);
}

void runs_clear(struct runs *runs) {
    free(runs->rows);
    list_clear(&runs->records);
    *runs = (struct runs){0};
}
