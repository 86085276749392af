#include "driver/carry_out.h"

#include "driver/blocked.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/base/words.h"
#include "lib/protocol/report.h"

static void report_each(enum record_kind kind, const struct list *texts) {
    for (size_t i = 0; i < texts->count; i++)
        report(kind, texts->items[i]);
}

static void report_restrictions(const struct plan *plan) {
    if (plan->no_push)
        report(RECORD_RESTRICTION, "no-push");
    if (plan->confine)
        report(RECORD_RESTRICTION, "confine");
    if (plan->redact)
        report(RECORD_RESTRICTION, "redact");
}

void carry_out_describe(const struct plan *plan, const struct facts *facts, const char *cwd) {
    report(RECORD_ACCOUNT, facts->user);
    report(RECORD_CWD, cwd);
    report(RECORD_PROGRAM, plan->argv.items[0]);
    if (plan->launcher)
        report(RECORD_ARGUMENT, plan->launcher);
    report_each(RECORD_ARGUMENT, &plan->argv);
    report_each(RECORD_SECRET, &plan->secrets);
    report_each(RECORD_WRITABLE, &plan->writable);
    if (facts->brokered.upstream)
        report(RECORD_UPSTREAM, facts->brokered.upstream);
    report_each(RECORD_REACH, &facts->brokered.reach);
    report_restrictions(plan);
    for (size_t i = 0; i < plan->env.count; i++) {
        const char *entry = plan->env.items[i];
        AUTO_FREE char *name = words_name(entry);
        if (strchr(entry, '='))
            report(RECORD_VARIABLE, name);
    }
}

void carry_out_describe_isolation(const struct isolation *isolation) {
    report(RECORD_NETWORK, network_name(isolation->network));
    if (!isolation->hides_processes)
        report(RECORD_SHARED, "processes");
    if (!isolation->has_own_tmp)
        report(RECORD_SHARED, "tmp");
    if (isolation->network == NETWORK_HOST)
        report(RECORD_SHARED, "ports");
}

static bool explain_path(const char *program, struct error *error) {
    AUTO_BLOCKED struct blocked blocked = blocked_at(program);
    if (errno == ENOENT || errno == ENOTDIR)
        return error_set(error, ERROR_NOT_INSTALLED,
                         "%s does not exist: %s; install it, or correct the profile", blocked.path,
                         blocked.cause);
    return error_set(error, ERROR_NOT_EXECUTABLE,
                     "cannot execute %s: %s; %s, or correct the profile", blocked.path,
                     blocked.cause, blocked.remedy);
}

bool carry_out_explain(const char *program, struct error *error) {
    int cause = errno;
    if (cause == E2BIG)
        return error_set(error, ERROR_USAGE,
                         "the arguments and environment are too long; send prompts on stdin");
    if (access(program, F_OK) != 0)
        return explain_path(program, error);
    AUTO_FREE char *shown = blocked_shorten(program);
    return error_set(error, ERROR_NOT_EXECUTABLE,
                     "cannot execute %s: %s; check its mode, its #! line and noexec mounts", shown,
                     cause == ENOENT ? "its interpreter is missing" : strerror(cause));
}

static void announce(const struct plan *plan) {
    size_t count = plan->secrets.count;
    if (plan->warning)
        report_notice(plan->warning);
    if (count == 0 || !isatty(STDERR_FILENO))
        return;
    AUTO_FREE char *line =
        text_format("%zu %s in the environment", count, count == 1 ? "secret is" : "secrets are");
    report_notice(line);
}

bool carry_out(const struct plan *plan, const struct facts *facts, struct error *error) {
    static char *const empty[] = {NULL};
    AUTO_LIST struct list argv = {0};
    if (plan->launcher && access(plan->argv.items[0], X_OK) != 0)
        return carry_out_explain(plan->argv.items[0], error);
    if (plan->launcher)
        list_add(&argv, plan->launcher);
    list_add_all(&argv, plan->argv.items);
    announce(plan);
    report_restrictions(plan);
    report(RECORD_EXECUTING, facts->user);
    execve(argv.items[0], argv.items, plan->env.items ? plan->env.items : empty);
    return carry_out_explain(argv.items[0], error);
}
