// The caller's terminal, and the private pty that stands in for it.
//
// While attached, the caller's terminal is raw and every key goes to the pty. While detached it is
// left alone and the harness is in the pty's background, so that the kernel stops it when it first
// wants the keyboard. A run in a pipeline starts detached, since a pager may own the keyboard.
#pragma once

#include "lib/base/error.h"
#include "usher/guard/relay.h"

#include <poll.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <termios.h>

struct terminal {
    int outer; // the caller's; -1 where there is none
    int master, slave;
    bool is_input, is_output; // whether it is the harness's stdin, and its stdout
    bool is_own;              // a detached run's pty, which stands in for no other terminal
    bool wanted;              // attach whenever usher is in the foreground
    bool attached;
    bool hung_up;
    long long look_again; // when to see whether waiting input was for somebody else; 0 for never
    struct termios saved, raw; // the caller's, while attached
    struct termios copied;     // what the pty started with
    char keys[8192];           // typed, and not yet taken by the pty
    size_t key_count;
    struct relay relay;
};

// Makes a pty if stdin or stdout is a terminal. With `logged`, stdout is not the harness's.
MUST_CHECK bool terminal_open(struct terminal *terminal, bool logged, struct error *error);

// Makes a pty for a detached run. Its output goes to stdout.
MUST_CHECK bool terminal_open_own(struct terminal *terminal, const struct winsize *size,
                                  struct error *error);

// Whether `fd` is the same terminal as the caller's.
bool terminal_is(const struct terminal *terminal, int fd);

// Whether there is a shell's job control above usher, and whether that lets it have the terminal.
bool terminal_has_job_control(const struct terminal *terminal);
bool terminal_is_foreground(const struct terminal *terminal);

void terminal_attach(struct terminal *terminal);
void terminal_detach(struct terminal *terminal);
void terminal_copy_size(const struct terminal *terminal);

// Fills in two entries for poll.
void terminal_watch(const struct terminal *terminal, struct pollfd fds[2]);

// Moves keys after that poll. While detached, true if input is waiting that nobody else takes.
bool terminal_serve(struct terminal *terminal, const struct pollfd fds[2]);
