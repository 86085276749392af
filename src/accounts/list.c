// `usher member list` and `usher project list`: the part that only root can read. usher-admin looks
// the rest up.
#include "accounts/job.h"
#include "lib/base/cleanup.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/protocol/report.h"

static bool report_or_fail(enum record_kind kind, const char *text, struct error *error) {
    if (!report(kind, text))
        return error_cannot(error, "send", "the list");
    return true;
}

// Reports the records in `folder` that one of the caller's rules made.
static bool report_records(struct job *job, const char *folder, struct error *error) {
    AUTO_LIST struct list names = {0};
    struct roster_record *made = &job->made;
    if (!roster_list(folder, &names, error))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        if (!roster_read(folder, names.items[i], made, error))
            return false;
        enum answer is_callers = job_find_rule(job, (struct rule_query){.rule = made->rule}, error);
        AUTO_FREE char *row = text_format("%s %s %lld %s", names.items[i],
                                          roster_state_name(made->state), made->number, made->rule);
        if (is_callers == LOOKUP_FAILED)
            return false;
        if (is_callers == YES && !report_or_fail(RECORD_MADE, row, error))
            return false;
    }
    return true;
}

static bool report_words(enum record_kind kind, const struct list *words, struct error *error) {
    for (size_t i = 0; i < words->count; i++)
        if (!report_or_fail(kind, words->items[i], error))
            return false;
    return true;
}

bool list_reached(struct job *job, struct error *error) {
    const struct rule_query query = {.caller = &job->caller, .actions = job->actions};
    for (const struct rule *rule = job->policy.rules; rule; rule = rule->next) {
        enum answer fits = decide_rule_fits(rule, &query, error);
        if (fits == LOOKUP_FAILED)
            return false;
        if (fits == YES && !report_words(RECORD_REACHED, &rule->members, error))
            return false;
    }
    return true;
}

bool list_members(struct job *job, struct error *error) {
    AUTO_FREE char *min_uid =
        text_format("%u", policy_number_or(job->policy.min_uid, POLICY_DEFAULT_MIN_UID));
    if (!list_reached(job, error) || !report_or_fail(RECORD_MIN_UID, min_uid, error))
        return false;
    if (!report_words(RECORD_BARRED, &job->policy.never, error))
        return false;
    return report_records(job, PATH_MADE_MEMBERS, error);
}

bool list_projects(struct job *job, struct error *error) {
    return report_records(job, PATH_MADE_PROJECTS, error);
}
