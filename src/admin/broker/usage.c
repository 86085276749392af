// `usher usage`.
#include "admin/admin.h"
#include "admin/broker/ask.h"
#include "admin/broker/since.h"
#include "admin/commands.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/output/json.h"
#include "lib/output/table.h"

#include <ctype.h>

static const char help[] =
    "Usage: usher usage [-u MEMBER]... [--id TEXT] [--since TIME] [--by WHAT] [--json]\n"
    "Show the tokens and dollars that went through the broker. A member sees their own; root and\n"
    "an upstream's managers see everyone's.\n"
    "\n"
    "  -u, --user MEMBER  only this member, or %GROUP; may be repeated\n"
    "      --id TEXT      only the runs that were given this --id\n"
    "      --since TIME   only the last 12h or 7d, or from a date such as 2027-01-31 (UTC)\n"
    "      --by WHAT      a line for each member (the default), model, day or run\n"
    "      --json         print JSON instead of a table\n"
    "  -h, --help         show this\n"
    "\n"
    "Example:\n"
    "  usher usage -u alice --since 7d --by day\n";

static char *const run_labels[] = {"time", "member", "id", NULL};
static char *const counts[] = {"requests", "input", "output", "cache_read", "cache_write", NULL};

struct usage_options {
    struct list words; // as typed after -u
    const char *id, *since, *by;
    bool json;
};

static void take_option(void *context, int option) {
    struct usage_options *options = context;
    if (option == 'u')
        list_add(&options->words, optarg);
    else if (option == 'i')
        options->id = optarg;
    else if (option == 's')
        options->since = optarg;
    else if (option == 'b')
        options->by = optarg;
    else
        options->json = true;
}

static json_t *make_request(const struct usage_options *options) {
    struct error error;
    time_t since = 0;
    if (options->since && !since_parse(options->since, time(NULL), &since, &error))
        admin_fail(options->json, "usage", &error);
    json_t *request = allocated(json_pack("{s:s, s:o, s:I, s:o*}", "ask", "usage", "by",
                                          json_from_text(options->by), "since", (json_int_t)since,
                                          "id", options->id ? json_from_text(options->id) : NULL));
    if (!ask_add_members(request, &options->words, &error))
        admin_fail(options->json, "usage", &error);
    return request;
}

static char *heading_of(const char *field) {
    char *heading = text_copy(field);
    for (char *at = heading; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return heading;
}

// Takes `note` over.
static char *add_dollars(char *note, const json_t *row, const char *field, const char *what) {
    if (json_number_value(json_object_get(row, field)) <= 0)
        return note;
    AUTO_FREE char *before = note;
    AUTO_FREE char *dollars = ask_dollars_cell(row, field);
    return text_format("%s%s%s %s", before, *before ? ", " : "", dollars, what);
}

// How many of the line's requests make its figures less than the whole truth.
static char *note_of(const json_t *row) {
    static const char *const fields[] = {"estimated", "unpriced", "refused"};
    char *note = text_copy("");
    for (size_t i = 0; i < COUNT(fields); i++) {
        long long count = json_integer_value(json_object_get(row, fields[i]));
        if (count == 0)
            continue;
        AUTO_FREE char *before = note;
        note = text_format("%s%s%lld %s", before, *before ? ", " : "", count, fields[i]);
    }
    note = add_dollars(note, row, "own_key_cost", "on own keys");
    return add_dollars(note, row, "credited", "given back");
}

static void print_table(const json_t *rows, const char *by) {
    AUTO_LIST struct list fields = {0};
    AUTO_LIST struct list cells = {0};
    list_add(&fields, by);
    if (text_is(by, "run"))
        list_add_all(&fields, run_labels);
    list_add_all(&fields, counts);
    for (size_t i = 0; i < fields.count; i++)
        list_take(&cells, heading_of(fields.items[i]));
    list_add(&cells, "COST");
    list_add(&cells, "");
    size_t columns = cells.count;
    for (size_t at = 0; at < json_array_size(rows); at++) {
        const json_t *row = json_array_get(rows, at);
        for (size_t i = 0; i < fields.count; i++)
            list_take(&cells, ask_cell(row, fields.items[i]));
        list_take(&cells, ask_dollars_cell(row, "cost"));
        list_take(&cells, note_of(row));
    }
    table_print(&cells, columns);
}

int command_usage(int argc, char **argv) {
    static const struct option names[] = {
        {"user", required_argument, NULL, 'u'},
        {"id", required_argument, NULL, 'i'},
        {"since", required_argument, NULL, 's'},
        {"by", required_argument, NULL, 'b'},
        {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    static const struct admin_syntax syntax = {"usher usage", help, "u:h", names, 0, 0,
                                               take_option};
    struct usage_options options = {.by = "member"};
    AUTO_LIST struct list operands = {0};
    struct error error;
    admin_parse(argc, argv, &syntax, &options, &operands);
    json_auto_t *rows = ask_for_rows(make_request(&options), &error);
    if (!rows)
        admin_fail(options.json, "usage", &error);
    if (options.json)
        admin_print_rows("usage", json_incref(rows), NULL);
    else
        print_table(rows, options.by);
    list_clear(&options.words);
    return EXIT_SUCCESS;
}
