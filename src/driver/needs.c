#include "driver/needs.h"

#include "driver/folder.h"
#include "driver/home/fault.h"
#include "driver/home/survey.h"
#include "driver/tmp/ageing.h"
#include "driver/tmp/tmp.h"
#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/text.h"
#include "lib/protocol/report.h"

#include <sys/stat.h>

static void explain_move(const char *usual, const struct tmp_choice *choice) {
    AUTO_FREE char *notice = tmp_explain(usual, choice);
    report_notice(notice);
}

static void provide_tmp(struct plan *plan) {
    struct tmp_choice choice = tmp_choose(plan->usual_tmp, true);
    ageing_start_if_due(plan->usual_tmp);
    if (!choice.spare)
        return;
    // The other reasons are for good, and the member can do nothing about them.
    if (choice.home.lacks & LACKS_WRITING)
        explain_move(plan->usual_tmp, &choice);
    ageing_start_if_due(choice.spare);
    plan_move_tmp(plan, choice.spare);
    free(choice.spare);
}

// A harness that cannot save its sessions seldom says so itself.
static void warn_if_foreign(const char *path, const struct stat *status, uid_t uid) {
    if (status->st_uid == uid || access(path, W_OK | X_OK) == 0 || errno != EACCES)
        return;
    AUTO_FREE char *notice = fault_explain(FAULT_NOT_OWNED, path);
    report_notice(notice);
}

static bool provide_folder(struct plan *plan, const char *path, uid_t uid, struct error *error) {
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
        warn_if_foreign(path, &status, uid);
        return true;
    }
    if (folder_make(path, error))
        return true;
    if (!folder_has_no_room(errno))
        return false;
    report_notice(error->message);
    plan_do_without(plan, path);
    return true;
}

bool needs_provide(struct plan *plan, const struct facts *facts, struct error *error) {
    if (plan->usual_tmp)
        provide_tmp(plan);
    for (size_t i = 0; i < plan->folders.count; i++)
        if (!provide_folder(plan, plan->folders.items[i], facts->uid, error))
            return false;
    return true;
}

void needs_foresee(struct plan *plan) {
    if (!plan->usual_tmp)
        return;
    struct tmp_choice choice = tmp_choose(plan->usual_tmp, false);
    if (choice.spare)
        plan_move_tmp(plan, choice.spare);
    free(choice.spare);
}

// A file in the home that a profile asks about is the harness's own, such as ~/.claude.json.
static void survey_conditions(const struct profile *profile, const struct facts *facts) {
    for (const struct profile_section *it = profile->top.next; it; it = it->next) {
        if (!it->condition || !text_starts(it->condition, "${HOME}/"))
            continue;
        AUTO_FREE char *path =
            allocated(env_expand(it->condition, facts->home, facts->user, facts->uid));
        survey_file(path);
    }
}

// The last word of the profile's on TMPDIR, as NAME=VALUE or as a NAME that is removed; or NULL.
static const char *tmp_by_profile(const struct settings *settings) {
    const char *last = NULL;
    for (size_t i = 0; i < settings->env_changes.count; i++) {
        const char *change = settings->env_changes.items[i];
        if (text_is(change, "TMPDIR") || text_starts(change, "TMPDIR="))
            last = change;
    }
    return last;
}

static void survey_tmp(const struct settings *settings, const struct facts *facts) {
    AUTO_FREE char *usual = plan_usual_tmp(facts);
    const char *change = tmp_by_profile(settings);
    if (!change)
        survey_private_folder(usual);
    else if (text_starts(change, "TMPDIR=/"))
        survey_folder(change + strlen("TMPDIR="));
}

void needs_survey(const struct profile *profile, const struct settings *settings,
                  const struct facts *facts, bool is_member) {
    if (!facts->may_write_home)
        return;
    for (size_t i = 0; i < settings->state_dirs.count; i++)
        survey_state_folder(settings->state_dirs.items[i], facts->user);
    survey_conditions(profile, facts);
    if (is_member)
        survey_tmp(settings, facts);
}

void needs_note_tmp(const struct settings *settings, const struct facts *facts) {
    if (tmp_by_profile(settings))
        return;
    AUTO_FREE char *usual = plan_usual_tmp(facts);
    struct tmp_choice choice = tmp_choose(usual, false);
    if (choice.spare && !(choice.home.lacks & LACKS_WRITING))
        explain_move(usual, &choice);
    free(choice.spare);
}
