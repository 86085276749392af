#include "admin/store/trial.h"

#include "admin/store/sandbox.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/base/words.h"
#include "lib/protocol/report.h"

#include <sys/wait.h>

#define LINE_ENDS "\r\n"

enum {
    MAX_LABEL = 60
};

static char *first_line(const char *text) {
    text += strspn(text, " \t" LINE_ENDS);
    size_t length = strcspn(text, LINE_ENDS);
    if (length == 0)
        return NULL;
    return allocated(strndup(text, length < MAX_LABEL ? length : MAX_LABEL));
}

// Each line gets a mark, so that the program cannot pass its words off as usher's.
static void show(struct sandbox_output *output) {
    for (char *rest = output->text; rest;) {
        const char *line = strsep(&rest, LINE_ENDS);
        AUTO_FREE char *marked = text_format("| %s", line);
        if (*line)
            report_notice(marked);
    }
}

// NULL if it succeeded.
static char *describe_failure(const struct sandbox_result *result) {
    if (result->exec_errno == ENOENT)
        return text_copy("could not start, since its interpreter or its loader is missing");
    if (result->exec_errno != 0)
        return text_format("could not start (%s)", strerror(result->exec_errno));
    if (result->timed_out)
        return text_format("did not end within %d seconds", SANDBOX_SECONDS);
    if (WIFSIGNALED(result->status))
        return text_format("was ended by a signal (%s)", strsignal(WTERMSIG(result->status)));
    if (WEXITSTATUS(result->status) == EXIT_NOT_FOUND)
        return text_copy("did not find a program that it needs in " SANDBOX_PATH);
    if (WEXITSTATUS(result->status) != 0)
        return text_format("exited with status %d", WEXITSTATUS(result->status));
    return NULL;
}

bool trial_ask_version(const char *harness, const struct version *version, const struct list *args,
                       char **label, struct error *error) {
    AUTO_FREE char *program = store_program(version);
    AUTO_FREE char *shown_args = words_join(args, " ");
    AUTO_LIST struct list argv = {0};
    struct sandbox_result result;
    struct error cause;
    // As in a launch, a file is called by the harness's name, and a tree by its path.
    list_add(&argv, version->entry ? program : harness);
    list_add_all(&argv, args->items);
    if (!sandbox_run(program, argv.items, &result, &cause))
        return error_set(error, cause.code,
                         "cannot test %s as nobody: %s; to install it untested, give --force",
                         harness, cause.message);
    AUTO_FREE char *failure = describe_failure(&result);
    if (failure) {
        show(&result.out);
        show(&result.err);
        return error_set(error, ERROR_NOT_EXECUTABLE,
                         "'%s %s' %s, so nothing was changed; correct that, or give --force to "
                         "install it anyway",
                         harness, shown_args, failure);
    }
    *label = first_line(result.out.text);
    if (!*label)
        *label = first_line(result.err.text);
    return true;
}
