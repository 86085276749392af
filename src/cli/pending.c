#include "cli/commands.h"
#include "common/report.h"

int command_job(int argc, char **argv) {
    struct error error;
    (void)argc;
    error_format(&error, ERROR_USAGE, "usher %s is not built yet; see usher --help", argv[0]);
    report_failure(&error);
}

int command_stage(int argc, char **argv) {
    struct error error;
    (void)argc;
    error_format(&error, ERROR_USAGE, "usher %s is not built yet; see usher --help", argv[0]);
    report_failure(&error);
}
