// Finding out what a folder cannot do, by trying. Only a write shows a quota.
#pragma once

// In rising order of harm, so that of two sets the smaller number is the better.
enum lack {
    LACKS_SHORT_PATH = 1,    // too little room is left for a socket's name
    LACKS_SPECIAL_FILES = 2, // links, FIFOs or sockets
    LACKS_PROGRAMS = 4,
    LACKS_WRITING = 8,
};

struct trial {
    unsigned lacks;
    int cause; // with LACKS_WRITING: an errno value, which is ENOSPC if it is nearly full, too
};

// Leaves nothing in the folder.
struct trial trial_of(const char *folder);
