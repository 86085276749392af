// What can be wrong in a home. `usher verify` prints these names, so they never change.
#pragma once

enum fault {
    FAULT_NONE,
    FAULT_MISSING,
    FAULT_STALE,
    FAULT_DANGLING,
    FAULT_LOOPING,
    FAULT_CHANGED,
    FAULT_FOREIGN_BINARY,
    FAULT_FOREIGN_WRAPPER,
    FAULT_NOT_A_FOLDER,
    FAULT_NOT_OWNED,
    FAULT_WORLD_WRITABLE,
    FAULT_NOT_WRITABLE,
    FAULT_READ_ONLY,
    FAULT_NO_SPACE,
};

// The cause and the way out.
char *fault_explain(enum fault fault, const char *path);

// Tells `usher` of a fault, as its name, a space and the explanation. FAULT_NONE is not told, nor
// is a fault that has been told already.
void fault_report(enum fault fault, const char *path);

// The same, with other words than the usual ones after the path.
void fault_report_as(enum fault fault, const char *path, const char *explanation);
