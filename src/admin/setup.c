// `usher setup`, `backup` and `restore` are glue, and are written in Python: see src/setup.
#include "admin/commands.h"
#include "lib/base/cleanup.h"
#include "lib/base/list.h"
#include "lib/config/trust.h"
#include "lib/protocol/report.h"

#define PYTHON "/usr/bin/python3"
#define SCRIPTS PKGDATADIR "/setup"

int command_setup(int argc, char **argv) {
    // Nothing of the caller's, whose npm settings, for one, must not become the team's.
    static char *const env[] = {
        "PATH=/usr/sbin:/usr/bin:/sbin:/bin",
        "LC_ALL=C.UTF-8",
        "BINDIR=" BINDIR,
        "PKGLIBEXECDIR=" PKGLIBEXECDIR,
        "SYSCONFDIR=" SYSCONFDIR,
        "LOCALSTATEDIR=" LOCALSTATEDIR,
        NULL,
    };
    AUTO_LIST struct list words = {0};
    struct error error;
    if (!trust_path(SCRIPTS, NULL, &error))
        report_failure(&error);
    list_add(&words, PYTHON);
    list_add(&words, "-IBu"); // no modules from a home, no byte code written, no buffering
    list_add(&words, SCRIPTS);
    for (int i = 0; i < argc; i++)
        list_add(&words, argv[i]);
    execve(PYTHON, words.items, env);
    error_format(&error, ERROR_SYSTEM, "cannot run " PYTHON ": %m; install the package python3");
    report_failure(&error);
}
