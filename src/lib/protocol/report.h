// How a program speaks: to `usher` on a report pipe where one was given, else on stderr.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"

#include <stddef.h>
#include <stdnoreturn.h>

// A record is one of these bytes, its text, and a NUL.
enum record_kind {
    RECORD_ERROR = 'E',       // the code's name, a space, the message
    RECORD_NOTICE = 'N',      // a line for stderr that does not end the run
    RECORD_STEP = 'S',        // what usher-root does next, which can hang: ends "stuck while ..."
    RECORD_RUN = 'R',         // the run's id; empty where none starts
    RECORD_CGROUP = 'C',      // the member's cgroup, memory, cpu and tasks: see usage.h
    RECORD_DISK = 'D',        // for a dry run, the member's quota in bytes
    RECORD_ROW = 'T',         // from usher-census: see row.h
    RECORD_PROVISIONED = 'P', // the home, or a project, was changed
    RECORD_FINDING = 'F',     // what `provision` or `verify` found
    RECORD_EXISTED = 'O',     // the command found its work done; the text is a member's state
    RECORD_SUSPENDED = 'H',   // the suspension holds, whatever becomes of the clean-up
    RECORD_LEFT = 'U',        // not shared, in a project: "OWNERS_UID REASON:PATH"
    RECORD_MADE = 'M',        // for a `list`, a name, a space and its record: see roster.h
    RECORD_REACHED = 'W',     // for `member list`, a word of a rule's members
    RECORD_BARRED = 'B',      // the same, of the never list
    RECORD_MIN_UID = 'L',     // the same, min_uid
    RECORD_EXECUTING = 'X',   // execve is next: end of file after this means that it succeeded
    RECORD_ACCOUNT = 'u',     // this and the rest: the plan of a dry run
    RECORD_CWD = 'c',
    RECORD_PROGRAM = 'p',
    RECORD_ARGUMENT = 'a',
    RECORD_VARIABLE = 'v',
    RECORD_SECRET = 's',
    RECORD_RESTRICTION = 'r',
    RECORD_WRITABLE = 'w',
    RECORD_NETWORK = 'n',
    RECORD_SHARED = 'h',
    RECORD_UPSTREAM = 'b',
    RECORD_REACH = 'e', // a section of the broker's config, a key and a value, with spaces between
};

// The steps of usher-root that can hang, each with its way out. They follow "stuck while ".
#define STEP_LOOKUPS "looking up accounts; check the services in nsswitch.conf"
#define STEP_PAM "asking PAM or syslog; check usher's PAM file, and what reads /dev/log"
#define STEP_REGISTERING "registering the run; check the machine's load and memory"
#define STEP_SYSLOG "writing the audit line to syslog; restart what reads /dev/log"

void report_to(int fd);

// Does nothing, and is false, where there is no report pipe.
bool report(enum record_kind kind, const char *text);

// One escaped line, "usher: " first.
void report_notice(const char *message);

// Reports ERROR_STALLED for a step. A signal handler may call it.
void report_stall(const char *step);

// Reports the error and exits with its status.
noreturn void report_failure(const struct error *error);
