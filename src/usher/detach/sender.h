// Copies the stdin of `usher attach` to the holder. It has a thread, since either may block.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

struct sender {
    int pipe;
    int done;        // an eventfd that it adds one to as it ends
    bool is_console; // stdin is a person's terminal, on which Ctrl-\ detaches
    atomic_bool saw_detach_key;
    atomic_bool is_mid_line;
};

bool sender_start(struct sender *sender);
