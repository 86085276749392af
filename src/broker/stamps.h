// Whether files have changed since they were last read.
#pragma once

#include "broker/buffer.h"
#include "lib/base/error.h"
#include "lib/base/list.h"

// All zeros has seen nothing yet.
struct stamps {
    struct buffer seen;
    bool is_unsettled;     // a file changed a moment ago, and so may be half written
    bool has_emptied_file; // and is empty
};

// Looks at the files that `list` adds. Gives whether they may differ from those of the last call.
bool stamps_take(struct stamps *stamps, bool list(struct list *files, struct error *error));
