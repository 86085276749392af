#include "admin/broker/ask.h"

#include "admin/members.h"
#include "lib/base/text.h"
#include "lib/broker/amount.h"
#include "lib/output/json.h"
#include "lib/protocol/broker.h"

#define PATIENCE_SECONDS 300 // a ledger can hold years

json_t *ask_for_rows(json_t *request, struct error *error) {
    json_auto_t *answer = broker_call(request, PATIENCE_SECONDS, error);
    if (!answer)
        return NULL;
    json_t *rows = json_object_get(answer, "rows");
    if (!rows)
        error_format(error, ERROR_SYSTEM, "the broker's answer has no rows; restart the broker");
    return json_incref(rows);
}

bool ask_add_members(json_t *request, const struct list *words, struct error *error) {
    AUTO_LIST struct list members = {0};
    if (!members_of_words(words, &members, error))
        return false;
    if (words->count > 0 && members.count == 0)
        return error_set(error, ERROR_NO_SUCH_MEMBER,
                         "NSS lists no members for -u; name them one by one");
    json_object_set_new(request, "members", json_from_list(&members));
    return true;
}

char *ask_cell(const json_t *row, const char *field) {
    const json_t *value = json_object_get(row, field);
    if (json_is_integer(value))
        return text_format("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    return text_copy(json_is_string(value) ? json_string_value(value) : "-");
}

char *ask_dollars_cell(const json_t *row, const char *field) {
    const json_t *value = json_object_get(row, field);
    if (!json_is_number(value))
        return text_copy("-");
    return amount_dollars((long long)(json_number_value(value) * NANOS_IN_DOLLAR));
}
