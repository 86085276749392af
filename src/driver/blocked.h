// Why a path cannot be used: the kernel gives a reason, but not the folder that it applies to.
#pragma once

struct blocked {
    char *path;   // as it was given, but short enough for a message
    char *cause;  // such as "Permission denied at /srv, which is root's and has mode 0700"
    char *remedy; // such as "let alice into that folder"
};

#define AUTO_BLOCKED __attribute__((cleanup(blocked_clear)))

// Goes by errno, which it keeps: call it straight after the call that failed on `path`.
struct blocked blocked_at(const char *path);

void blocked_clear(struct blocked *blocked);

// A long path with "..." for its middle, so that a message has room for what follows it.
char *blocked_shorten(const char *path);
