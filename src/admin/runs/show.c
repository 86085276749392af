#include "admin/runs/show.h"

#include "admin/admin.h"
#include "admin/directory.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/output/json.h"
#include "lib/output/table.h"
#include "lib/protocol/report.h"
#include "lib/runs/held.h"
#include "lib/runs/usage.h"

static const char *state_of(const struct row *row) {
    if (row->held_state == HELD_ENDED)
        return "ended";
    return row->held_state == HELD_DETACHED ? "detached" : "attached";
}

static json_t *row_as_json(const struct row *row, unsigned flags) {
    json_t *object = allocated(json_object());
    json_object_set_new(object, "run", json_from_text(row->run));
    json_object_set_new(object, "caller", json_from_text(directory_name_of(row->caller)));
    json_object_set_new(object, "member", json_from_text(directory_name_of(row->member)));
    json_object_set_new(object, "harness", json_from_text(row->harness));
    json_object_set_new(object, "id", json_from_text(*row->id ? row->id : NULL));
    json_object_set_new(object, "guarded", json_boolean(row->keeper != 0));
    json_object_set_new(object, "state", json_string(state_of(row)));
    json_object_set_new(object, "detachable", json_boolean(row->holder != 0));
    json_object_set_new(object, "age_seconds", json_real((double)row->age_ms / 1000));
    if (flags & SHOW_USAGE) {
        json_object_set_new(object, "processes", json_integer(row->processes));
        json_object_set_new(object, "cpu_seconds", json_real((double)row->cpu_ms / 1000));
        json_object_set_new(object, "memory", json_integer(row->memory));
    }
    return object;
}

static json_t *rows_as_json(const struct row *rows, size_t count, unsigned flags) {
    json_t *array = allocated(json_array());
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, row_as_json(&rows[i], flags));
    return array;
}

// The two largest units, as in 3m05s.
static char *format_time(long long milliseconds) {
    long long seconds = milliseconds > 0 ? milliseconds / 1000 : 0;
    long long minutes = seconds / 60;
    long long hours = minutes / 60;
    if (minutes == 0)
        return text_format("%llds", seconds);
    if (hours == 0)
        return text_format("%lldm%02llds", minutes, seconds % 60);
    if (hours < 24)
        return text_format("%lldh%02lldm", hours, minutes % 60);
    return text_format("%lldd%02lldh", hours / 24, hours % 24);
}

static void add_cells(const struct row *row, unsigned flags, struct list *cells) {
    list_add(cells, row->run);
    list_add(cells, directory_name_of(row->caller));
    list_add(cells, directory_name_of(row->member));
    list_add(cells, row->harness);
    list_add(cells, state_of(row));
    list_take(cells, format_time(row->age_ms));
    if (flags & SHOW_USAGE) {
        list_take(cells, text_format("%lld", row->processes));
        list_take(cells, format_time(row->cpu_ms));
        list_take(cells, usage_format_size(row->memory));
    }
    list_add(cells, *row->id ? row->id : "-");
}

static void print_table(const struct row *rows, size_t count, unsigned flags) {
    AUTO_LIST struct list cells = {0};
    list_add_all(&cells, (char *[]){"RUN", "CALLER", "MEMBER", "HARNESS", "STATE", "AGE", NULL});
    if (flags & SHOW_USAGE)
        list_add_all(&cells, (char *[]){"PROCESSES", "CPU", "MEMORY", NULL});
    list_add(&cells, "ID");
    size_t columns = cells.count;
    for (size_t i = 0; i < count; i++)
        add_cells(&rows[i], flags, &cells);
    table_print(&cells, columns);
}

static int oldest_first(const void *one, const void *other) {
    long long age = ((const struct row *)one)->age_ms;
    long long other_age = ((const struct row *)other)->age_ms;
    return (age < other_age) - (age > other_age);
}

void show_runs(const struct runs *runs, unsigned flags) {
    AUTO_FREE struct row *rows = allocated(calloc(runs->count + 1, sizeof *rows));
    memcpy(rows, runs->rows, runs->count * sizeof *rows);
    qsort(rows, runs->count, sizeof *rows, oldest_first);
    const struct error *error = runs->is_partial ? &runs->why_partial : NULL;
    if (flags & SHOW_JSON) {
        admin_print_rows("runs", rows_as_json(rows, runs->count, flags), error);
        if (error)
            exit(error_status(error->code));
        return;
    }
    if (runs->count > 0 || !error)
        print_table(rows, runs->count, flags);
    if (error)
        report_failure(error);
}
