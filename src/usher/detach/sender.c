#include "usher/detach/sender.h"

#include "lib/base/cleanup.h"
#include "lib/base/io.h"
#include "usher/guard/relay.h"

#include <string.h>
#include <sys/eventfd.h>

enum {
    CHUNK = 64 * 1024
};

// Ctrl-\ as it is, under kitty's keyboard protocol, and under xterm's modifyOtherKeys.
static size_t count_before_detach_key(const char *keys, size_t size) {
    static const char *const spellings[] = {"\034", "\033[92;5u", "\033[92;5:1u", "\033[27;5;92~"};
    for (size_t i = 0; i < COUNT(spellings); i++) {
        const char *key = memmem(keys, size, spellings[i], strlen(spellings[i]));
        if (key)
            size = (size_t)(key - keys);
    }
    return size;
}

static ssize_t read_input(char *bytes) {
    for (;;) {
        ssize_t size = read(STDIN_FILENO, bytes, CHUNK);
        if (size >= 0 || errno != EAGAIN)
            return size;
        poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1);
    }
}

static void *send_input(void *argument) {
    struct sender *sender = argument;
    char bytes[CHUNK];
    for (ssize_t got; !sender->saw_detach_key && (got = read_input(bytes)) > 0;) {
        size_t size = (size_t)got;
        sender->is_mid_line = bytes[size - 1] != '\n';
        if (sender->is_console)
            size = count_before_detach_key(bytes, size);
        if (!write_all(sender->pipe, bytes, size))
            break;
        sender->saw_detach_key = size < (size_t)got;
    }
    eventfd_write(sender->done, 1);
    return NULL;
}

bool sender_start(struct sender *sender) {
    return relay_start_thread(send_input, sender);
}
