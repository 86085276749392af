// Follows the modes that a program sets on its terminal, so that another terminal can be put into
// them and taken out again. It keeps no picture: the program is asked to draw that anew.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    SCREEN_LONGEST_SEQUENCE = 64
};

// All zeros is a terminal as a shell leaves it.
struct screen {
    int state;
    char sequence[SCREEN_LONGEST_SEQUENCE]; // the one that has begun
    size_t length;
    unsigned changed;          // a bit for each mode that is not as it was at first
    int key_flags, other_keys; // kitty's and xterm's ways to report more keys
    bool is_alternate, has_keypad;
    long long seen;       // bytes
    long long main_since; // where the alternate screen was last left
};

void screen_follow(struct screen *screen, const char *bytes, size_t size);

// For old output. Copies to `kept` what only draws, and nothing that sets a mode, rings, or asks
// the terminal a question whose answer would be typed into the run. Gives that size, which is at
// most `size` + SCREEN_LONGEST_SEQUENCE.
size_t screen_filter(struct screen *screen, const char *bytes, size_t size, char *kept);

// What puts a fresh terminal into these modes, and what takes it out of them.
char *screen_enter(const struct screen *screen);
char *screen_leave(const struct screen *screen);
