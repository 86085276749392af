// How the three programs call each other. They ship together, so this is no public interface.
//
//   usher-root   MODE MEMBER HARNESS ID "NAME..." [DRIVER OPTION...] -- [ARG...]
//   usher-driver ROLE ACTION HARNESS REPORT_FD SECRETS_FD [DRIVER OPTION...] -- [ARG...]
//
// MODE is exec, guard or terminal (three ways to run), plan, provision or verify. The NAMEs are the
// variables that the caller asked to pass. ROLE is member or owner, ACTION is run, plan, provision
// or verify, and a descriptor of -1 is none.
#pragma once

enum {
    ROOT_FIXED_ARGS = 6,
    DRIVER_FIXED_ARGS = 6,
    MAX_REQUEST_ID = 200,
};

// What usher-root is given beyond stdio: nothing in mode exec, and the last in mode terminal only.
enum {
    FD_REPORT = 3, // a pipe: see report.h
    FD_CONTROL,    // a socket: see keeper.h
    FD_TERMINAL,   // a fresh pty of the caller's
};
