#include "cli/commands.h"
#include "common/report.h"

int command_provision(int argc, char **argv) {
    struct error error;
    (void)argc;
    error_format(&error, ERROR_USAGE, "usher %s is not built yet; see usher --help", argv[0]);
    report_failure(&error);
}

int command_verify(int argc, char **argv) {
    struct error error;
    (void)argc;
    error_format(&error, ERROR_USAGE, "usher %s is not built yet; see usher --help", argv[0]);
    report_failure(&error);
}

int command_install(int argc, char **argv) {
    struct error error;
    (void)argc;
    error_format(&error, ERROR_USAGE, "usher %s is not built yet; see usher --help", argv[0]);
    report_failure(&error);
}

int command_rollback(int argc, char **argv) {
    struct error error;
    (void)argc;
    error_format(&error, ERROR_USAGE, "usher %s is not built yet; see usher --help", argv[0]);
    report_failure(&error);
}

int command_prune(int argc, char **argv) {
    struct error error;
    (void)argc;
    error_format(&error, ERROR_USAGE, "usher %s is not built yet; see usher --help", argv[0]);
    report_failure(&error);
}

int command_list(int argc, char **argv) {
    struct error error;
    (void)argc;
    error_format(&error, ERROR_USAGE, "usher %s is not built yet; see usher --help", argv[0]);
    report_failure(&error);
}
