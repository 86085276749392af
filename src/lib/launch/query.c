#include "lib/launch/query.h"

#include "lib/base/cleanup.h"
#include "lib/base/process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

enum {
    MAX_REPORT_BYTES = 16 * 1024 * 1024, // more than any argv and environment
    LEAST_WAIT_MS = 100, // an answer that is still arriving is not cut off at the deadline
    LONGEST_OVERTIME_MS = 10000,
};

bool query_start(const struct launch *launch, long long limit_ms, struct query *query,
                 struct error *error) {
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null < 0)
        return error_set(error, ERROR_SYSTEM, "cannot open /dev/null: %m; restore it");
    if (!launch_spawn(launch, (int[]){null, null, null}, -1, &query->child, error))
        return false;
    query->records = (struct records){.fd = query->child.reports, .limit = MAX_REPORT_BYTES};
    query->deadline = process_clock_ms() + limit_ms;
    launch_order(&query->child, KEEPER_START, false);
    return true;
}

// False if the deadline came first.
static bool await_end(struct query *query, struct keeper_news *last) {
    for (bool gone = false; !gone;) {
        struct pollfd fds[] = {{.fd = query->child.control, .events = POLLIN},
                               {.fd = query->records.fd, .events = POLLIN}};
        long long left = query->deadline - process_clock_ms();
        if (poll(fds, COUNT(fds), left < LEAST_WAIT_MS ? LEAST_WAIT_MS : (int)left) == 0 ||
            process_clock_ms() > query->deadline + LONGEST_OVERTIME_MS)
            return false;
        while (launch_hear(&query->child, last, &gone))
            continue;
        records_read(&query->records);
    }
    return true;
}

static bool explain_silence(const struct list *records, bool has_keeper, struct error *error) {
    AUTO_LIST struct list steps = {0};
    records_collect(records, RECORD_STEP, &steps);
    if (!has_keeper && steps.count > 0)
        return error_set(error, ERROR_STALLED, "stuck while %s", steps.items[steps.count - 1]);
    return error_set(error, ERROR_SYSTEM,
                     "no answer in time; check the home's file system and the directory service");
}

bool query_finish(struct query *query, struct list *records, struct error *error) {
    struct keeper_news last = {0};
    bool in_time = await_end(query, &last);
    bool whole = query->records.total <= query->records.limit;
    close(query->child.control); // the keeper kills whatever is left
    cleanup_fd(&query->child.channel);
    waitpid(query->child.pid, NULL, in_time ? 0 : WNOHANG);
    *records = query->records.whole;
    query->records.whole = (struct list){0};
    records_clear(&query->records);
    if (records_error(records, error))
        return false;
    if (!in_time)
        return explain_silence(records, last.message.word >= KEEPER_FORKED, error);
    if (last.message.word != KEEPER_ENDED || last.message.value != 0 || !whole)
        return error_set(error, ERROR_SYSTEM, "the driver was killed or failed; try again");
    return true;
}
