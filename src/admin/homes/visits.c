#include "admin/homes/visits.h"

#include "lib/base/cleanup.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/launch/query.h"

#include <poll.h>

enum {
    AT_ONCE = 8,
    VISIT_LIMIT_MS = 300000,
    PROGRESS_MS = 100,
};

struct slot {
    struct visit *visit; // NULL where it is free
    struct query query;
};

static void note_failure(struct visit *visit, const struct error *error) {
    visit->error = allocated(malloc(sizeof *error));
    *visit->error = *error;
}

static bool begin(const struct launch *errand, struct visit *visit, struct slot *slot) {
    struct launch launch = *errand;
    struct error error;
    launch.member = visit->member;
    launch.harness = visit->harness;
    if (visit->member)
        launch.env = (struct list){0};
    if (query_start(&launch, VISIT_LIMIT_MS, &slot->query, &error))
        slot->visit = visit;
    else
        note_failure(visit, &error);
    return slot->visit;
}

static bool end_if_due(struct slot *slot) {
    struct error error;
    if (!slot->visit)
        return false;
    records_read(&slot->query.records);
    if (slot->query.records.fd >= 0 && process_clock_ms() < slot->query.deadline)
        return false;
    if (!query_finish(&slot->query, &slot->visit->records, &error))
        note_failure(slot->visit, &error);
    slot->visit = NULL;
    return true;
}

static void show_progress(const char *action, size_t done, size_t count) {
    static long long next;
    if (!isatty(STDERR_FILENO) || (done < count && process_clock_ms() < next))
        return;
    next = process_clock_ms() + PROGRESS_MS;
    if (done < count)
        fprintf(stderr, "\r%s: %zu of %zu", action, done, count);
    else
        fputs("\r\033[K", stderr);
}

void visits_make(const struct launch *errand, struct visit *visits, size_t count) {
    struct slot slots[AT_ONCE] = {0};
    for (size_t begun = 0, done = 0; done < count;) {
        struct pollfd fds[AT_ONCE];
        show_progress(errand->action, done, count);
        for (size_t i = 0; i < AT_ONCE; i++) {
            while (!slots[i].visit && begun < count) {
                if (!begin(errand, &visits[begun], &slots[i]))
                    done++;
                begun++;
            }
            fds[i] = (struct pollfd){slots[i].visit ? slots[i].query.records.fd : -1, POLLIN, 0};
        }
        poll(fds, AT_ONCE, PROGRESS_MS);
        for (size_t i = 0; i < AT_ONCE; i++)
            if (end_if_due(&slots[i]))
                done++;
    }
    show_progress(errand->action, count, count);
}
