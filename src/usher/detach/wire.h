// What `usher attach`, the reader, and a detached run's holder say on their SOCK_SEQPACKET socket.
// After an upgrade the two are of different releases: add to this, and change nothing in it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum wire_word {
    // From the reader.
    WIRE_HELLO,     // number: the offset to begin at, or a wire_from
    WIRE_RESIZE,    // number: rows; other: columns
    WIRE_END_INPUT, // all of the input is in its pipe
    WIRE_FORGET,    // after WIRE_END: everything has been read
    // From the holder.
    WIRE_PIPE,     // with a descriptor; number: 0, 1 or 2, for stdin, stdout or stderr
    WIRE_TERMINAL, // the run has one; text: what sets a terminal to its modes
    WIRE_ATTACHED, // number: stdout's first offset; other: its size; text: "RUN ID"
    WIRE_EVENT,    // text: a line for --status-fd
    WIRE_NOTICE,   // text: a line for stderr
    WIRE_END,      // all output is in the pipes; number: a wait status; text: the last event
    WIRE_FAILED,   // the holder's last word; text: an error code's name, a space, the message
};

enum wire_from {
    WIRE_FROM_OLDEST = -1,
    WIRE_FROM_SCREEN = -2, // of a run with a terminal, what a person needs; else the oldest
};

struct wire_message {
    int64_t word, number, other;
    char text[8192]; // only sent up to its NUL
};

// Each is false if the other side has gone.
bool wire_send(int socket, enum wire_word word, long long number, long long other,
               const char *text);
bool wire_send_pipe(int socket, int number, int pipe);

enum wire_result {
    WIRE_RECEIVED,
    WIRE_NOTHING_YET,
    WIRE_CLOSED,
};

// Does not wait. `fd` is the descriptor that came, or -1.
enum wire_result wire_receive(int socket, struct wire_message *message, int *fd);
