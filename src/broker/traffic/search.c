#include "broker/traffic/search.h"

#include "broker/traffic/files.h"
#include "broker/traffic/line.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/output/json.h"

#include <sys/stat.h>

struct found {
    struct traffic_row row;
    char *line;   // which the row points into
    size_t order; // in which it was read, for rows of one millisecond
};

static struct found *all_of(const struct search *search) {
    return (struct found *)search->found.data;
}

static size_t count_of(const struct search *search) {
    return search->found.size / sizeof(struct found);
}

static int newest_first(const void *one, const void *other) {
    const struct found *a = one;
    const struct found *b = other;
    if (a->row.time_ms != b->row.time_ms)
        return a->row.time_ms > b->row.time_ms ? -1 : 1;
    return a->order > b->order ? -1 : 1;
}

static void keep_newest(struct search *search, size_t most) {
    if (count_of(search) > 0)
        qsort(all_of(search), count_of(search), sizeof(struct found), newest_first);
    for (; count_of(search) > most; search->found.size -= sizeof(struct found))
        free(all_of(search)[count_of(search) - 1].line);
}

static bool fits(const struct search *search, const struct list *names,
                 const struct traffic_row *row) {
    if (row->time_ms < search->since_ms || row->time_ms >= search->until_ms)
        return false;
    if (names && !list_has(names, row->member))
        return false;
    if (!search->request_id)
        return true;
    return row->request_id && text_is(row->request_id, search->request_id);
}

static bool read_rows(struct search *search, FILE *file, const struct list *names) {
    AUTO_FREE char *line = NULL;
    size_t room = 0;
    while (getline(&line, &room, file) > 0) {
        struct found found = {.line = text_copy(line), .order = search->seen++};
        if (traffic_line_read(found.line, &found.row) && fits(search, names, &found.row))
            buffer_add(&search->found, (const char *)&found, sizeof found);
        else
            free(found.line);
        if (count_of(search) > 2 * search->most)
            keep_newest(search, search->most);
    }
    return !ferror(file);
}

static bool is_same_file(FILE *one, FILE *other) {
    struct stat a;
    struct stat b;
    return fstat(fileno(one), &a) == 0 && fstat(fileno(other), &b) == 0 && a.st_ino == b.st_ino;
}

// Opened in this order, a file that becomes the old one meanwhile is not missed.
static bool read_files(struct search *search, uid_t uid, bool is_refused, const struct list *names,
                       struct error *error) {
    AUTO_FREE char *path = traffic_files_path(uid, is_refused);
    AUTO_FREE char *old_path = text_format("%s" TRAFFIC_OLD, path);
    AUTO_FCLOSE FILE *current = fopen(path, "re");
    if (!current && errno != ENOENT)
        return error_cannot(error, "read", path);
    AUTO_FCLOSE FILE *old = fopen(old_path, "re");
    if (!old && errno != ENOENT)
        return error_cannot(error, "read", old_path);
    bool has_old = old && !(current && is_same_file(old, current));
    if (has_old && !read_rows(search, old, names))
        return error_cannot(error, "read", old_path);
    if (current && !read_rows(search, current, names))
        return error_cannot(error, "read", path);
    return true;
}

bool search_add(struct search *search, uid_t uid, const struct list *names, struct error *error) {
    if (!search->only_refused && !read_files(search, uid, false, names, error))
        return false;
    return read_files(search, uid, true, names, error);
}

static json_t *number_or_null(unsigned number) {
    return number ? json_integer(number) : json_null();
}

static json_t *row_as_json(const struct traffic_row *row) {
    AUTO_FREE char *time_form = text_format("%%FT%%T.%03lldZ", row->time_ms % 1000);
    json_t *object = allocated(json_object());
    json_object_set_new(object, "time", json_from_time(row->time_ms / 1000, time_form));
    json_object_set_new(object, "member", json_from_text(row->member));
    json_object_set_new(object, "run", json_from_text(row->run_id));
    json_object_set_new(object, "id", json_from_text(row->request_id));
    json_object_set_new(object, "host", json_from_text(row->host));
    json_object_set_new(object, "port", number_or_null(row->port));
    json_object_set_new(object, "service", json_from_text(row->service));
    json_object_set_new(object, "method", json_from_text(row->method));
    json_object_set_new(object, "verdict", json_string(row->is_refused ? "refused" : "allowed"));
    json_object_set_new(object, "status", number_or_null(row->status));
    json_object_set_new(object, "sent", json_integer(row->sent));
    json_object_set_new(object, "received", json_integer(row->received));
    return object;
}

json_t *search_result(struct search *search) {
    json_t *rows = allocated(json_array());
    keep_newest(search, search->most);
    for (size_t i = count_of(search); i > 0; i--)
        json_array_append_new(rows, row_as_json(&all_of(search)[i - 1].row));
    return rows;
}

void search_clear(struct search *search) {
    keep_newest(search, 0);
    buffer_clear(&search->found);
}
