#include "driver/carry_out.h"

#include "common/cleanup.h"
#include "common/report.h"
#include "common/text.h"
#include "driver/folder.h"

void carry_out_describe(const struct plan *plan, const struct facts *facts, const char *cwd) {
    report(RECORD_ACCOUNT, facts->user);
    report(RECORD_CWD, cwd);
    report(RECORD_PROGRAM, plan->argv.items[0]);
    for (size_t i = 0; i < plan->argv.count; i++)
        report(RECORD_ARGUMENT, plan->argv.items[i]);
    for (size_t i = 0; i < plan->env.count; i++) {
        const char *entry = plan->env.items[i];
        AUTO_FREE char *name = allocated(strndup(entry, strcspn(entry, "=")));
        if (strchr(entry, '='))
            report(RECORD_VARIABLE, name);
    }
}

bool carry_out_explain(const char *program, struct error *error) {
    int cause = errno;
    if (cause == E2BIG)
        return error_set(error, ERROR_USAGE,
                         "the arguments and environment are too long; send prompts on stdin");
    if (access(program, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR))
        return error_set(error, ERROR_NOT_INSTALLED,
                         "%s does not exist; install it, or correct the profile", program);
    return error_set(error, ERROR_NOT_EXECUTABLE,
                     "cannot execute %s: %s; check its mode, its #! line and noexec mounts",
                     program, cause == ENOENT ? "its interpreter is missing" : strerror(cause));
}

bool carry_out(const struct plan *plan, const struct facts *facts, struct error *error) {
    static char *const empty[] = {NULL};
    for (size_t i = 0; i < plan->folders.count; i++)
        if (!folder_make(plan->folders.items[i], error))
            return false;
    report(RECORD_EXECUTING, facts->user);
    execve(plan->argv.items[0], plan->argv.items, plan->env.items ? plan->env.items : empty);
    return carry_out_explain(plan->argv.items[0], error);
}
