// How the programs call each other. They ship together, so this is no public interface.
//
//   usher-root   MODE MEMBER HARNESS ID "NAME..." [OPTION...] -- [ARG...]
//   usher-census CALLER_UID COMMAND -- [RUN_ID...]
//   usher-accounts CALLER_UID MEMBER -- COMMAND OPERAND
//
// driver_args.h and keeper_args.h have the other two programs' arguments.
//
// MODE is exec, guard or terminal (three ways to run), plan, delete-copies, files, connect,
// provision or verify. The NAMEs are the variables that the caller asked to pass. The OPTIONs are
// the driver's, in driver_options.h.
//
// In the MODEs files and connect, HARNESS is the MODE again, and the first ARG is the operation or
// the port.
//
// In the MODE census, usher-root passes MEMBER, which is then the COMMAND, and the words from "--"
// on to usher-census. COMMAND is list, measure (list, with what each run uses) or term.
//
// In the MODE accounts, usher-root passes MEMBER and the words from "--" on to usher-accounts.
// COMMAND is such as member-add or project-grant, and a word that it does not need is empty. The
// OPERAND is a project, or for member-clear a part. For member-secrets it is the number of bytes
// that come on FD_CONTROL, a space and the part. Some commands end in the driver: see as_member.c.
#pragma once

// In a member's driver, starts each entry of the environment that came from PAM, so that the
// dynamic loader obeys none. The driver takes the mark off once the seccomp filter is loaded.
#define FROM_PAM "+"

enum {
    ROOT_FIXED_ARGS = 6,
    ACCOUNTS_ARGS = 6,
    MAX_REQUEST_ID = 200,
};

// What usher-root is given beyond stdio.
enum {
    FD_REPORT = 3, // in every mode but exec, a pipe: see report.h
    FD_CONTROL,    // in the same modes, a socket: see keeper.h
    FD_TERMINAL,   // in mode terminal, a fresh pty of the caller's
    FD_CHANNEL, // in a run or a plan, a socket from `usher` to the driver, which root never reads
};
