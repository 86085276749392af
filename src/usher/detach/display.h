// A person's terminal, while it shows a detached run's.
#pragma once

#include "usher/detach/screen.h"

#include <termios.h>

struct display {
    int pipe;           // the run's output
    int done;           // an eventfd that its thread adds one to as it ends
    long long old;      // how many bytes at the pipe's start are a replay
    bool starts_midway; // so its first line may begin inside an escape sequence
    struct termios saved;
    struct screen screen;
};

// Makes the terminal raw, sets `modes` on it, and shows the output from a thread.
bool display_start(struct display *display, const char *modes);

// Gives the terminal back as it was. `has_ended` tells whether the thread has.
void display_restore(const struct display *display, bool has_ended);
