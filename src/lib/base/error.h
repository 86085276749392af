// Errors as values. Library code fills one in and returns false; only a program's own code exits.
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))
#define MUST_CHECK __attribute__((warn_unused_result))

enum {
    EXIT_FILE_FAILED = 1,
    EXIT_TIMED_OUT = 124,
    EXIT_REFUSED = 125,
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
};

// Backends are written against these names and statuses: add to the list, never change it.
#define ERROR_CODES(X)                                                                             \
    X(ERROR_SYSTEM, "system", EXIT_REFUSED)                                                        \
    X(ERROR_USAGE, "usage", EXIT_REFUSED)                                                          \
    X(ERROR_NOT_ALLOWED, "not-allowed", EXIT_REFUSED)                                              \
    X(ERROR_ENV_NOT_ALLOWED, "env-not-allowed", EXIT_REFUSED)                                      \
    X(ERROR_NO_SUCH_MEMBER, "no-such-member", EXIT_REFUSED)                                        \
    X(ERROR_LOOKUP_FAILED, "lookup-failed", EXIT_REFUSED)                                          \
    X(ERROR_ACCOUNT_EXPIRED, "account-expired", EXIT_REFUSED)                                      \
    X(ERROR_ACCOUNT_REFUSED, "account-refused", EXIT_REFUSED)                                      \
    X(ERROR_ACCOUNT_SUSPENDED, "account-suspended", EXIT_REFUSED)                                  \
    X(ERROR_ACCOUNT_ERASED, "account-erased", EXIT_REFUSED)                                        \
    X(ERROR_NOT_SUSPENDED, "not-suspended", EXIT_REFUSED)                                          \
    X(ERROR_BAD_NAME, "bad-name", EXIT_REFUSED)                                                    \
    X(ERROR_NAME_TAKEN, "name-taken", EXIT_REFUSED)                                                \
    X(ERROR_NO_FREE_ID, "no-free-id", EXIT_REFUSED)                                                \
    X(ERROR_NO_SUCH_PROJECT, "no-such-project", EXIT_REFUSED)                                      \
    X(ERROR_PROJECT_IN_USE, "project-in-use", EXIT_REFUSED)                                        \
    X(ERROR_PROCESSES_LEFT, "processes-left", EXIT_REFUSED)                                        \
    X(ERROR_FILES_LEFT, "files-left", EXIT_REFUSED)                                                \
    X(ERROR_NOT_PRIVILEGED, "not-privileged", EXIT_REFUSED)                                        \
    X(ERROR_BAD_CONFIG, "bad-config", EXIT_REFUSED)                                                \
    X(ERROR_BAD_ENV_FILE, "bad-env-file", EXIT_REFUSED)                                            \
    X(ERROR_BAD_HOME, "bad-home", EXIT_REFUSED)                                                    \
    X(ERROR_BAD_CWD, "bad-cwd", EXIT_REFUSED)                                                      \
    X(ERROR_BAD_STORE, "bad-store", EXIT_REFUSED)                                                  \
    X(ERROR_PROVISION_FAILED, "provision-failed", EXIT_REFUSED)                                    \
    X(ERROR_CANNOT_CONFINE, "cannot-confine", EXIT_REFUSED)                                        \
    X(ERROR_CANNOT_GIVE, "cannot-give", EXIT_REFUSED)                                              \
    X(ERROR_CANNOT_ISOLATE, "cannot-isolate", EXIT_REFUSED)                                        \
    X(ERROR_CANNOT_LIMIT, "cannot-limit", EXIT_REFUSED)                                            \
    X(ERROR_KEEPER_LOST, "keeper-lost", EXIT_REFUSED)                                              \
    X(ERROR_OUTPUT_FAILED, "output-failed", EXIT_REFUSED)                                          \
    X(ERROR_STALLED, "stalled", EXIT_REFUSED)                                                      \
    X(ERROR_ID_TAKEN, "id-taken", EXIT_REFUSED)                                                    \
    X(ERROR_NO_SUCH_RUN, "no-such-run", EXIT_REFUSED)                                              \
    X(ERROR_TAKEN_OVER, "taken-over", EXIT_REFUSED)                                                \
    X(ERROR_OUTPUT_GONE, "output-gone", EXIT_REFUSED)                                              \
    X(ERROR_BROKER_UNAVAILABLE, "broker-unavailable", EXIT_REFUSED)                                \
    X(ERROR_BROKER_REFUSED, "broker-refused", EXIT_REFUSED)                                        \
    X(ERROR_NOT_LISTENING, "not-listening", EXIT_REFUSED)                                          \
    X(ERROR_FILE_FAILED, "file-failed", EXIT_FILE_FAILED)                                          \
    X(ERROR_NOT_REGULAR, "not-regular", EXIT_FILE_FAILED)                                          \
    X(ERROR_OUTSIDE_ROOT, "outside-root", EXIT_FILE_FAILED)                                        \
    X(ERROR_NOT_EXECUTABLE, "not-executable", EXIT_NOT_EXECUTABLE)                                 \
    X(ERROR_NO_SUCH_HARNESS, "no-such-harness", EXIT_NOT_FOUND)                                    \
    X(ERROR_NOT_INSTALLED, "not-installed", EXIT_NOT_FOUND)

#define ERROR_AS_ENUM(code, name, status) code,
enum error_code {
    ERROR_CODES(ERROR_AS_ENUM) ERROR_CODE_COUNT
};

struct error {
    enum error_code code;
    char message[1024]; // the cause, then "; " and the way out; escaped only when it is shown
};

const char *error_name(enum error_code code);
int error_status(enum error_code code);

// "%m" is the errno of the call that failed. errno stays as it is.
PRINTF_LIKE(3) void error_format(struct error *error, enum error_code code, const char *form, ...);

// Fills in the error and is false, so that `return error_set(...)` ends a failing function. A
// macro, so that static analysers can see the value.
#define error_set(...) (error_format(__VA_ARGS__), false)

// The same, for a call on a path that failed for a reason which only errno can tell.
#define error_cannot(error, verb, path)                                                            \
    error_set(error, ERROR_SYSTEM, "cannot " verb " %s: %m; mend that, and repeat", path)
