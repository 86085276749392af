// `usher key`.
#include "admin/broker/key.h"

#include "admin/admin.h"
#include "admin/broker/ask.h"
#include "admin/commands.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/broker/key_file.h"
#include "lib/output/json.h"
#include "lib/output/table.h"

#include <stdint.h>
#include <sys/prctl.h>

static const char help[] =
    "Usage: usher key COMMAND [-u MEMBER] [NAME] [--json]\n"
    "Manage the keys that the broker adds to one member's requests, in place of the team's.\n"
    "NAME is a service or an upstream. This is for root and its managers. No key is ever shown.\n"
    "\n"
    "  set -u MEMBER NAME <FILE  give the member a key of their own\n"
    "  unset -u MEMBER NAME      delete it\n"
    "  list [-u MEMBER]...       show the keys that are set, or which key a member has where\n"
    "\n"
    "  -u, --user MEMBER  the member\n"
    "      --json         print JSON\n"
    "  -h, --help         show this\n"
    "\n"
    "Example:\n"
    "  usher key set -u alice github <alice.token\n";

static char *const headings[] = {"MEMBER", "NAME", "KIND", "KEY", "SET", NULL};

struct key_options {
    struct list words; // as typed after -u
    bool json;
};

static void take_option(void *context, int option) {
    struct key_options *options = context;
    if (option == 'u')
        list_add(&options->words, optarg);
    else
        options->json = true;
}

static const char *whose_key(const json_t *row) {
    if (json_is_true(json_object_get(row, "own")))
        return "own";
    return json_is_true(json_object_get(row, "team")) ? "team" : "none";
}

static void print_table(const json_t *rows) {
    AUTO_LIST struct list cells = {0};
    list_add_all(&cells, headings);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        list_take(&cells, ask_cell(row, "member"));
        list_take(&cells, ask_cell(row, "name"));
        list_take(&cells, ask_cell(row, "kind"));
        list_add(&cells, whose_key(row));
        list_take(&cells, ask_cell(row, "set"));
    }
    table_print(&cells, COUNT(headings) - 1);
}

static bool list_keys(const struct key_options *options, const struct list *operands,
                      struct error *error) {
    json_auto_t *request = allocated(json_pack("{s:s}", "ask", "key-list"));
    if (operands->count > 1)
        return error_set(error, ERROR_USAGE, "usher key list takes no name; name a member with -u");
    if (!ask_add_members(request, &options->words, error))
        return false;
    json_auto_t *rows = ask_for_rows(json_incref(request), error);
    if (!rows)
        return false;
    if (options->json)
        admin_print_rows("keys", json_incref(rows), NULL);
    else
        print_table(rows);
    return true;
}

static bool add_key(json_t *request, struct error *error) {
    size_t size = 0;
    if (isatty(STDIN_FILENO))
        return error_set(error, ERROR_USAGE,
                         "the terminal would show the key; give it from a file or a pipe");
    prctl(PR_SET_DUMPABLE, 0); // no core file may hold it
    AUTO_FREE char *text = file_read_fd(STDIN_FILENO, KEY_LONGEST, &size);
    if (!text && errno == EFBIG)
        return error_set(error, ERROR_USAGE, "the input has over %d bytes; give the key alone",
                         KEY_LONGEST);
    if (!text)
        return error_set(error, ERROR_USAGE, "cannot read the key: %m; give it on stdin");
    AUTO_FREE char *key = key_file_parse("the input", text, size, error);
    if (!key) {
        error->code = ERROR_USAGE;
        return false;
    }
    json_object_set_new(request, "key", json_string(key));
    return true;
}

static bool change_key(const struct key_options *options, const struct list *operands,
                       struct error *error) {
    const char *verb = operands->items[0];
    if (options->words.count != 1 || operands->count != 2)
        return error_set(error, ERROR_USAGE,
                         "this needs one member and one name; write usher key %s -u MEMBER NAME%s",
                         verb, text_is(verb, "set") ? " <FILE" : "");
    const char *member = options->words.items[0];
    const char *name = operands->items[1];
    json_auto_t *request =
        allocated(json_pack("{s:s+, s:o, s:o}", "ask", "key-", verb, "member",
                            json_from_text(member), "name", json_from_text(name)));
    if (text_is(verb, "set") && !add_key(request, error))
        return false;
    json_auto_t *rows = ask_for_rows(json_incref(request), error);
    if (!rows)
        return false;
    AUTO_FREE char *state = ask_cell(json_array_get(rows, 0), "state");
    if (options->json)
        admin_print_rows("keys",
                         json_pack("[{s:o, s:o, s:s}]", "member", json_from_text(member), "name",
                                   json_from_text(name), "state", state),
                         NULL);
    else
        admin_say("%s: %s: %s", member, name, state);
    return true;
}

static bool carry_out(const struct key_options *options, const struct list *operands,
                      struct error *error) {
    const char *verb = operands->items[0];
    if (text_is(verb, "list"))
        return list_keys(options, operands, error);
    if (text_is(verb, "set") || text_is(verb, "unset"))
        return change_key(options, operands, error);
    return error_set(error, ERROR_USAGE, "usher key has no such command; give set, unset or list");
}

int command_key(int argc, char **argv) {
    static const struct option names[] = {
        {"user", required_argument, NULL, 'u'},
        {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    static const struct admin_syntax syntax = {"usher key", help,     "u:h",      names,
                                               1,           SIZE_MAX, take_option};
    struct key_options options = {0};
    AUTO_LIST struct list operands = {0};
    struct error error;
    admin_parse(argc, argv, &syntax, &options, &operands);
    if (!carry_out(&options, &operands, &error))
        admin_fail(options.json, "keys", &error);
    list_clear(&options.words);
    return EXIT_SUCCESS;
}

bool key_erase_all(const char *member, struct error *error) {
    struct error cause;
    json_auto_t *rows = ask_for_rows(
        json_pack("{s:s, s:o}", "ask", "key-erase", "member", json_from_text(member)), &cause);
    if (rows)
        return true;
    bool is_unheard = cause.code == ERROR_BROKER_UNAVAILABLE || cause.code == ERROR_BROKER_REFUSED;
    bool is_in_container = file_exists(PATH_BROKER_SOCKET) && !file_exists(PATH_BROKER_STATE);
    if (is_unheard && !is_in_container)
        return true;
    return error_set(error, cause.code, "%.80s may still have keys, since %.800s, and erase again",
                     member, cause.message);
}
