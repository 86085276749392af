// `usher traffic`.
#include "admin/admin.h"
#include "admin/broker/ask.h"
#include "admin/broker/since.h"
#include "admin/commands.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/output/json.h"
#include "lib/output/table.h"
#include "lib/protocol/broker.h"
#include "lib/protocol/report.h"

static const char help[] =
    "Usage: usher traffic [-u MEMBER]... [OPTION...]\n"
    "Show the requests and tunnels that runs asked the broker for. A member sees their own, a\n"
    "manager those of a section's members, and root everyone's.\n"
    "\n"
    "  -u, --user MEMBER  only this member, or %GROUP; may be repeated\n"
    "      --id TEXT      only the runs that were given this --id\n"
    "      --since TIME   only the last 12h or 7d, or from a date such as 2027-01-31 (UTC)\n"
    "      --until TIME   only what came before that\n"
    "      --refused      only what the broker refused\n"
    "      --json         print JSON instead of a table\n"
    "  -h, --help         show this\n"
    "\n"
    "Example:\n"
    "  usher traffic -u alice --since 1h --refused\n";

// The host stands last, since a member can make it wide.
static char *const headings[] = {"TIME",     "MEMBER",  "RUN",    "VERDICT", "STATUS", "SENT",
                                 "RECEIVED", "SERVICE", "METHOD", "HOST",    NULL};
static const char *const fields[] = {"member", "run",      "verdict", "status",
                                     "sent",   "received", "service", "method"};

struct traffic_options {
    struct list words; // as typed after -u
    const char *id, *since, *until;
    bool refused, json;
};

static void take_option(void *context, int option) {
    struct traffic_options *options = context;
    if (option == 'u')
        list_add(&options->words, optarg);
    else if (option == 'i')
        options->id = optarg;
    else if (option == 's')
        options->since = optarg;
    else if (option == 't')
        options->until = optarg;
    else if (option == 'r')
        options->refused = true;
    else
        options->json = true;
}

static bool add_time(json_t *request, const char *name, const char *text, struct error *error) {
    time_t parsed = 0;
    if (!text)
        return true;
    if (!since_parse(text, time(NULL), &parsed, error))
        return error_set(error, ERROR_USAGE,
                         "--%s cannot be '%.80s'; give a time such as 12h, 7d or 2027-01-31", name,
                         text);
    json_object_set_new(request, name, json_integer(parsed));
    return true;
}

static json_t *ask(const struct traffic_options *options, struct error *error) {
    json_auto_t *request =
        allocated(json_pack("{s:s, s:b, s:o*}", "ask", "traffic", "refused", options->refused, "id",
                            options->id ? json_from_text(options->id) : NULL));
    if (!add_time(request, "since", options->since, error))
        return NULL;
    if (!add_time(request, "until", options->until, error))
        return NULL;
    if (!ask_add_members(request, &options->words, error))
        return NULL;
    return ask_for_rows(json_incref(request), error);
}

static char *host_cell(const json_t *row) {
    AUTO_FREE char *host = ask_cell(row, "host");
    long long port = json_integer_value(json_object_get(row, "port"));
    if (port == 0 || port == 443)
        return text_copy(host);
    bool needs_brackets = strchr(host, ':') && *host != '[';
    return text_format("%s%s%s:%lld", needs_brackets ? "[" : "", host, needs_brackets ? "]" : "",
                       port);
}

static void print_table(const json_t *rows) {
    AUTO_LIST struct list cells = {0};
    list_add_all(&cells, headings);
    for (size_t at = 0; at < json_array_size(rows); at++) {
        const json_t *row = json_array_get(rows, at);
        AUTO_FREE char *time = ask_cell(row, "time");
        list_take(&cells, text_format("%.*sZ", (int)strcspn(time, "."), time));
        for (size_t i = 0; i < COUNT(fields); i++)
            list_take(&cells, ask_cell(row, fields[i]));
        list_take(&cells, host_cell(row));
    }
    table_print(&cells, COUNT(headings) - 1);
}

static void print_rows(json_t *rows, bool as_json) {
    bool has_older = json_array_size(rows) > BROKER_TRAFFIC_ROWS;
    if (has_older)
        json_array_remove(rows, 0);
    if (as_json) {
        admin_print_json(json_pack("{s:b, s:O, s:b, s:n}", "ok", true, "traffic", rows, "more",
                                   has_older, "error"));
        return;
    }
    print_table(rows);
    if (has_older)
        report_notice("there are older rows too; see them with --until");
}

int command_traffic(int argc, char **argv) {
    static const struct option names[] = {
        {"user", required_argument, NULL, 'u'},  {"id", required_argument, NULL, 'i'},
        {"since", required_argument, NULL, 's'}, {"until", required_argument, NULL, 't'},
        {"refused", no_argument, NULL, 'r'},     {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},        {0},
    };
    static const struct admin_syntax syntax = {"usher traffic", help, "u:h", names, 0, 0,
                                               take_option};
    struct traffic_options options = {0};
    AUTO_LIST struct list operands = {0};
    struct error error;
    admin_parse(argc, argv, &syntax, &options, &operands);
    json_auto_t *rows = ask(&options, &error);
    if (!rows)
        admin_fail(options.json, "traffic", &error);
    print_rows(rows, options.json);
    list_clear(&options.words);
    return EXIT_SUCCESS;
}
