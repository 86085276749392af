#include "admin/admin.h"

#include "lib/base/cleanup.h"
#include "lib/base/name.h"
#include "lib/base/text.h"
#include "lib/output/json.h"
#include "lib/protocol/report.h"

#include <stdarg.h>

enum {
    OPERAND = 1
};

static void check_operand_count(const struct admin_syntax *syntax, size_t count) {
    struct error error;
    if (count >= syntax->fewest && count <= syntax->most)
        return;
    error_format(&error, ERROR_USAGE, "%s has too %s arguments; see %s --help", syntax->command,
                 count < syntax->fewest ? "few" : "many", syntax->command);
    report_failure(&error);
}

void admin_parse(int argc, char **argv, const struct admin_syntax *syntax, void *context,
                 struct list *operands) {
    AUTO_FREE char *letters = text_format("-:%s", syntax->letters);
    struct error error;
    optind = 0;
    for (;;) {
        int option = options_next(argc, argv, letters, syntax->names, syntax->command, &error);
        if (option == OPTIONS_END)
            break;
        if (option == OPTIONS_BAD)
            report_failure(&error);
        if (option == 'h')
            exit(options_print(syntax->help));
        if (option == OPERAND)
            list_add(operands, optarg);
        else
            syntax->take(context, option);
    }
    list_add_all(operands, argv + optind);
    check_operand_count(syntax, operands->count);
}

void admin_check_harness(const char *name) {
    struct error error;
    if (name_is_harness(name))
        return;
    error_format(&error, ERROR_USAGE,
                 "'%.80s' cannot be a harness; give a name of letters, digits, '.', '_' and '-'",
                 name);
    report_failure(&error);
}

void admin_say(const char *form, ...) {
    AUTO_FREE char *text = NULL;
    va_list values;
    va_start(values, form);
    int length = vasprintf(&text, form, values);
    va_end(values);
    AUTO_FREE char *escaped = text_escape(allocated(length < 0 ? NULL : text), "");
    AUTO_FREE char *line = text_format("%s\n", escaped);
    options_print(line);
}

void admin_print_json(json_t *value) {
    AUTO_FREE char *line = json_to_line(value);
    options_print(line);
}

json_t *admin_error_as_json(const struct error *error) {
    if (!error)
        return json_null();
    return json_pack("{ss so}", "code", error_name(error->code), "message",
                     json_from_text(error->message));
}

void admin_print_rows(const char *key, json_t *rows, const struct error *error) {
    admin_print_json(
        json_pack("{sb so so}", "ok", !error, key, rows, "error", admin_error_as_json(error)));
}

void admin_fail(bool as_json, const char *key, const struct error *error) {
    if (!as_json)
        report_failure(error);
    admin_print_rows(key, json_array(), error);
    exit(error_status(error->code));
}
