#include "lib/config/options.h"

#include "lib/base/io.h"
#include "lib/base/text.h"
#include "lib/protocol/report.h"

#include <unistd.h>

int options_next(int argc, char **argv, const char *letters, const struct option *names,
                 const char *command, struct error *error) {
    int at = optind > 0 ? optind : 1;
    int found = -1;
    opterr = 0;
    int option = getopt_long(argc, argv, letters, names, &found);
    if (option == OPTIONS_END)
        return option;
    int length = (int)strcspn(argv[at], "=");
    bool abbreviated = found >= 0 && (size_t)length != strlen("--") + strlen(names[found].name);
    if (option != ':' && option != '?' && !abbreviated)
        return option;
    error_format(error, ERROR_USAGE, "%s %.*s; see %s --help",
                 option == ':' ? "a value is missing after" : "cannot use the option", length,
                 argv[at], command);
    return OPTIONS_BAD;
}

int options_print(const char *text) {
    struct error error;
    if (write_all(STDOUT_FILENO, text, strlen(text)))
        return 0;
    error_format(&error, ERROR_OUTPUT_FAILED, "cannot write to stdout: %m; check where it leads");
    report_failure(&error);
}
