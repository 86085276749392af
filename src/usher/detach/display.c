#include "usher/detach/display.h"

#include "lib/base/cleanup.h"
#include "lib/base/io.h"
#include "usher/guard/relay.h"

#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>

enum {
    CHUNK = 16 * 1024
};

static bool show(struct display *display, const char *bytes, size_t size) {
    screen_follow(&display->screen, bytes, size);
    return write_all(STDOUT_FILENO, bytes, size);
}

static bool replay(struct display *display) {
    struct screen filter = {0};
    char bytes[CHUNK];
    char kept[CHUNK + SCREEN_LONGEST_SEQUENCE];
    while (display->old > 0) {
        ssize_t size = read(display->pipe, bytes, (size_t)MIN(display->old, CHUNK));
        if (size <= 0)
            return false;
        display->old -= size;
        const char *newline = display->starts_midway ? memchr(bytes, '\n', (size_t)size) : NULL;
        const char *first = newline ? newline + 1 : bytes;
        display->starts_midway = false;
        size_t rest = (size_t)(bytes + size - first);
        if (!show(display, kept, screen_filter(&filter, first, rest, kept)))
            return false;
    }
    return true;
}

static void *show_output(void *argument) {
    struct display *display = argument;
    char bytes[CHUNK];
    bool goes_on = replay(display);
    for (ssize_t size; goes_on && (size = read(display->pipe, bytes, sizeof bytes)) > 0;)
        goes_on = show(display, bytes, (size_t)size);
    eventfd_write(display->done, 1);
    return NULL;
}

bool display_start(struct display *display, const char *modes) {
    if (tcgetattr(STDIN_FILENO, &display->saved) != 0)
        return false;
    struct termios raw = display->saved;
    cfmakeraw(&raw);
    raw.c_cflag = display->saved.c_cflag;
    if (tcsetattr(STDIN_FILENO, TCSANOW, &raw) != 0)
        return false;
    if (show(display, modes, strlen(modes)) && relay_start_thread(show_output, display))
        return true;
    display_restore(display, true);
    return false;
}

// A thread that has not ended is stuck in a write, and so would this one be.
void display_restore(const struct display *display, bool has_ended) {
    if (has_ended) {
        AUTO_FREE char *leave = screen_leave(&display->screen);
        write_all(STDOUT_FILENO, leave, strlen(leave));
    }
    tcsetattr(STDIN_FILENO, TCSANOW, &display->saved);
}
