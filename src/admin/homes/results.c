#include "admin/homes/results.h"

#include "admin/admin.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/base/words.h"
#include "lib/output/json.h"
#include "lib/output/table.h"
#include "lib/protocol/records.h"

static char *const headings[] = {"MEMBER", "HARNESS", "STATE", "DETAIL", NULL};

// A member may have a file of their own in the wrapper's place, so provision only mentions that.
static bool is_faulty(const struct results *results, const struct visit *visit) {
    AUTO_LIST struct list findings = {0};
    records_collect(&visit->records, RECORD_FINDING, &findings);
    for (size_t i = 0; i < findings.count; i++)
        if (!results->changed || !text_starts(findings.items[i], "foreign-wrapper "))
            return true;
    return false;
}

static int status_of(const struct results *results, const struct visit *visit) {
    if (visit->error)
        return visit->skipped ? EXIT_SUCCESS : error_status(visit->error->code);
    return is_faulty(results, visit) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static const char *state_of(const struct results *results, const struct visit *visit) {
    if (visit->error)
        return visit->skipped ? "skipped" : "failed";
    if (is_faulty(results, visit))
        return "faulty";
    if (results->changed && records_find(&visit->records, RECORD_PROVISIONED))
        return results->changed;
    return "ok";
}

static const char *member_of(const struct results *results, const struct visit *visit) {
    return visit->member ? visit->member : results->caller;
}

// A finding is the fault's name, a space and the message.
static void hear(const struct visit *visit, struct list *faults, struct list *messages,
                 struct list *notes) {
    AUTO_LIST struct list findings = {0};
    records_collect(&visit->records, RECORD_FINDING, &findings);
    records_collect(&visit->records, RECORD_NOTICE, notes);
    for (size_t i = 0; i < findings.count; i++) {
        char *message = findings.items[i];
        list_add(faults, strsep(&message, " "));
        list_add(messages, message ? message : "");
    }
}

static json_t *visit_as_json(const struct results *results, const struct visit *visit) {
    AUTO_LIST struct list faults = {0};
    AUTO_LIST struct list messages = {0};
    AUTO_LIST struct list notes = {0};
    json_t *findings = allocated(json_array());
    hear(visit, &faults, &messages, &notes);
    for (size_t i = 0; i < faults.count; i++)
        json_array_append_new(findings,
                              json_pack("{so so}", "fault", json_from_text(faults.items[i]),
                                        "message", json_from_text(messages.items[i])));
    json_t *error = admin_error_as_json(visit->error);
    return json_pack("{so ss ss so so so}", "member", json_from_text(member_of(results, visit)),
                     "harness", visit->harness, "state", state_of(results, visit), "findings",
                     findings, "notes", json_from_list(&notes), "error", error);
}

// A row for each thing that was said, or one with no detail.
static void add_rows(const struct results *results, const struct visit *visit, struct list *cells) {
    AUTO_LIST struct list faults = {0};
    AUTO_LIST struct list messages = {0};
    AUTO_LIST struct list details = {0};
    hear(visit, &faults, &messages, &details);
    for (size_t i = 0; i < faults.count; i++)
        list_take(&details, text_format("%s: %s", faults.items[i], messages.items[i]));
    if (visit->error || details.count == 0)
        list_add(&details, visit->error ? visit->error->message : "");
    for (size_t i = 0; i < details.count; i++) {
        list_add(cells, member_of(results, visit));
        list_add(cells, visit->harness);
        list_add(cells, state_of(results, visit));
        list_add(cells, details.items[i]);
    }
}

static size_t count_in_state(const struct results *results, const char *state) {
    size_t count = 0;
    for (size_t i = 0; i < results->count; i++)
        if (text_is(state_of(results, &results->visits[i]), state))
            count++;
    return count;
}

static void print_tally(const struct results *results) {
    const char *states[] = {"ok", results->changed, "faulty", "skipped", "failed"};
    AUTO_LIST struct list parts = {0};
    for (size_t i = 0; i < COUNT(states); i++) {
        size_t count = states[i] ? count_in_state(results, states[i]) : 0;
        if (count > 0)
            list_take(&parts, text_format("%zu %s", count, states[i]));
    }
    AUTO_FREE char *tally = words_join(&parts, ", ");
    admin_say("%s", tally);
}

int results_print(const struct results *results, bool as_json) {
    AUTO_LIST struct list cells = {0};
    json_t *rows = allocated(json_array());
    int status = EXIT_SUCCESS;
    list_add_all(&cells, headings);
    for (const struct visit *it = results->visits; it < results->visits + results->count; it++) {
        if (status_of(results, it) > status)
            status = status_of(results, it);
        if (as_json)
            json_array_append_new(rows, visit_as_json(results, it));
        else
            add_rows(results, it, &cells);
    }
    if (as_json) {
        admin_print_json(json_pack("{sb sO}", "ok", status == EXIT_SUCCESS, "results", rows));
    } else {
        table_print(&cells, COUNT(headings) - 1);
        print_tally(results);
    }
    json_decref(rows);
    return status;
}
