#include "lib/runs/row.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/protocol/protocol.h"

// The request id comes last, since it alone can hold spaces.
char *row_write(const struct row *row) {
    return text_format("%u %u %d %lld %lld %lld %lld %s %s %s %.*s", row->caller, row->member,
                       row->keeper, row->age_ms, row->processes, row->cpu_ms, row->memory, row->run,
                       row->cgroup, row->harness, MAX_REQUEST_ID, row->id);
}

static long long next_number(char **text) {
    const char *word = strsep(text, " ");
    return word ? strtoll(word, NULL, 10) : 0;
}

bool row_read(char *text, struct row *row) {
    row->caller = (uid_t)next_number(&text);
    row->member = (uid_t)next_number(&text);
    row->keeper = (pid_t)next_number(&text);
    row->age_ms = next_number(&text);
    row->processes = next_number(&text);
    row->cpu_ms = next_number(&text);
    row->memory = next_number(&text);
    row->run = strsep(&text, " ");
    row->cgroup = strsep(&text, " ");
    row->harness = strsep(&text, " ");
    row->id = text;
    return row->id != NULL;
}
