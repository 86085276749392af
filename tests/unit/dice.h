// Seeded choices, the same on every machine. USHER_TEST_SEED picks another sequence.
#pragma once

#include <stdbool.h>
#include <stdlib.h>

#define PICK(array) ((array)[roll(sizeof(array) / sizeof *(array))])

// A number below `sides`. POSIX fixes the generator behind nrand48.
static inline unsigned roll(size_t sides) {
    static unsigned short state[3];
    static bool seeded;
    if (!seeded) {
        const char *text = getenv("USHER_TEST_SEED");
        unsigned long seed = text ? strtoul(text, NULL, 10) : 1;
        state[1] = (unsigned short)seed;
        state[2] = (unsigned short)(seed >> 16);
        seeded = true;
    }
    return (unsigned)((size_t)(nrand48(state) >> 8) % sides);
}

static inline bool one_in(size_t chances) {
    return roll(chances) == 0;
}
