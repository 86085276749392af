// What the first bytes of a file say about running it.
#pragma once

#include <stdbool.h>

enum executable_kind {
    EXECUTABLE_NOT, // such as an archive, or the error page of a failed download
    EXECUTABLE_SCRIPT,
    EXECUTABLE_BINARY,
};

struct executable {
    enum executable_kind kind;
    unsigned machine; // for a binary, one of <elf.h>'s EM_ numbers
};

// Leaves the file's offset where it is.
struct executable executable_inspect(int fd);
struct executable executable_inspect_path(const char *path);

// The name of the architecture that a binary needs, or NULL if this host runs it.
const char *executable_foreign_machine(const struct executable *executable);
