#include "usher/guard/terminal.h"

#include "lib/base/cleanup.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

enum {
    UNCLAIMED_MS = 100,
    LONGEST_LINE = 4096,
};

// A description of our own, so that it can be non-blocking without touching the caller's.
static int reopen(int fd) {
    const int flags = O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC;
    AUTO_FREE char *path = text_format("/proc/self/fd/%d", fd);
    unsigned number;
    bool is_master = ioctl(fd, TIOCGPTN, &number) == 0;
    int own = -1;
    if (!is_master) // reopening one would make a new pty
        own = open(tcgetsid(fd) == getsid(0) ? "/dev/tty" : path, flags);
    return own >= 0 ? own : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static bool same_modes(const struct termios *one, const struct termios *other) {
    return one->c_iflag == other->c_iflag && one->c_oflag == other->c_oflag &&
           one->c_lflag == other->c_lflag && memcmp(one->c_cc, other->c_cc, sizeof one->c_cc) == 0;
}

static bool adds_cr(const struct termios *modes) {
    return (modes->c_oflag & (OPOST | ONLCR)) == (OPOST | ONLCR);
}

static bool open_pty(struct terminal *terminal) {
    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    terminal->master = posix_openpt(flags | O_NONBLOCK);
    if (terminal->master < 0 || unlockpt(terminal->master) != 0)
        return false;
    terminal->slave = ioctl(terminal->master, TIOCGPTPEER, flags);
    return terminal->slave >= 0 && fchmod(terminal->slave, 0600) == 0;
}

static bool copy_modes(struct terminal *terminal) {
    if (tcgetattr(terminal->outer, &terminal->copied) != 0)
        return false;
    return tcsetattr(terminal->slave, TCSANOW, &terminal->copied) == 0;
}

bool terminal_open(struct terminal *terminal, bool logged, struct error *error) {
    *terminal = (struct terminal){.outer = -1, .master = -1, .slave = -1};
    terminal->is_input = isatty(STDIN_FILENO);
    if (!terminal->is_input && !isatty(STDOUT_FILENO))
        return true;
    terminal->outer = reopen(terminal->is_input ? STDIN_FILENO : STDOUT_FILENO);
    if (terminal->outer < 0 || !open_pty(terminal) || !copy_modes(terminal))
        return error_set(error, ERROR_SYSTEM,
                         "cannot make a pty: %m; mount /dev/pts, or redirect stdin and stdout");
    terminal->is_output = !logged && terminal_is(terminal, STDOUT_FILENO);
    terminal->wanted = terminal->is_input && terminal->is_output;
    terminal->relay.from = terminal->master;
    terminal->relay.to = terminal->is_output ? STDOUT_FILENO : terminal->outer;
    terminal->relay.from_pty = true;
    terminal->relay.undo_crlf = adds_cr(&terminal->copied);
    terminal_copy_size(terminal);
    return true;
}

bool terminal_open_own(struct terminal *terminal, const struct winsize *size, struct error *error) {
    struct termios modes;
    *terminal = (struct terminal){.outer = -1, .is_input = true, .is_output = true, .is_own = true};
    if (!open_pty(terminal) || tcgetattr(terminal->slave, &modes) != 0)
        return error_set(error, ERROR_SYSTEM, "cannot make a pty: %m; mount /dev/pts");
    modes.c_iflag |= IUTF8;
    tcsetattr(terminal->slave, TCSANOW, &modes);
    ioctl(terminal->master, TIOCSWINSZ, size);
    terminal->relay.from = terminal->master;
    terminal->relay.to = STDOUT_FILENO;
    terminal->relay.from_pty = true;
    return true;
}

bool terminal_is(const struct terminal *terminal, int fd) {
    unsigned ours;
    unsigned theirs;
    if (terminal->outer < 0 || !isatty(fd))
        return false;
    if (ioctl(terminal->outer, TIOCGDEV, &ours) != 0 || ioctl(fd, TIOCGDEV, &theirs) != 0)
        return false;
    return ours == theirs;
}

bool terminal_has_job_control(const struct terminal *terminal) {
    return terminal->outer >= 0 && tcgetsid(terminal->outer) == getsid(0);
}

bool terminal_is_foreground(const struct terminal *terminal) {
    if (terminal->outer < 0 || terminal->hung_up)
        return false;
    return !terminal_has_job_control(terminal) || tcgetpgrp(terminal->outer) == getpgrp();
}

void terminal_copy_size(const struct terminal *terminal) {
    struct winsize size;
    if (ioctl(terminal->outer, TIOCGWINSZ, &size) == 0)
        ioctl(terminal->master, TIOCSWINSZ, &size);
}

static bool has_input(const struct terminal *terminal) {
    struct pollfd input = {.fd = terminal->outer, .events = POLLIN};
    return poll(&input, 1, 0) > 0 && input.revents == POLLIN;
}

// Lines typed ahead are read while they still are lines: raw mode would turn a Ctrl-D into a NUL.
static void take_typed_lines(struct terminal *terminal) {
    while (sizeof terminal->keys - terminal->key_count > LONGEST_LINE && has_input(terminal)) {
        char *line = terminal->keys + terminal->key_count;
        ssize_t size = read(terminal->outer, line, LONGEST_LINE);
        if (size < 0)
            return;
        if (size == 0 || line[size - 1] != '\n')
            line[size++] = (char)terminal->saved.c_cc[VEOF];
        terminal->key_count += (size_t)size;
    }
}

static bool has_modes(int fd, const struct termios *modes) {
    struct termios now;
    return tcgetattr(fd, &now) == 0 && same_modes(&now, modes);
}

// A run that started in the background copied the modes of the shell's line editor.
static void refresh_pty_modes(struct terminal *terminal) {
    bool are_stale = !same_modes(&terminal->saved, &terminal->copied);
    if (are_stale && has_modes(terminal->slave, &terminal->copied))
        tcsetattr(terminal->slave, TCSANOW, &terminal->saved);
    terminal->copied = terminal->saved;
}

static bool is_still_raw(const struct terminal *terminal) {
    return terminal->attached && has_modes(terminal->outer, &terminal->raw);
}

void terminal_attach(struct terminal *terminal) {
    if (is_still_raw(terminal) || tcgetattr(terminal->outer, &terminal->saved) != 0)
        return;
    refresh_pty_modes(terminal);
    if (terminal->saved.c_lflag & ICANON)
        take_typed_lines(terminal);
    terminal->raw = terminal->saved;
    cfmakeraw(&terminal->raw);
    terminal->raw.c_cflag = terminal->saved.c_cflag;
    if (!terminal->is_output) // others in the pipeline still write to it
        terminal->raw.c_oflag = terminal->saved.c_oflag;
    terminal->attached = tcsetattr(terminal->outer, TCSANOW, &terminal->raw) == 0;
    terminal->relay.undo_crlf = adds_cr(&terminal->raw);
    terminal->look_again = 0;
}

void terminal_detach(struct terminal *terminal) {
    // Modes that somebody else has set since are theirs to restore.
    if (is_still_raw(terminal))
        tcsetattr(terminal->outer, TCSANOW, &terminal->saved);
    if (terminal->attached)
        terminal->relay.undo_crlf = adds_cr(&terminal->saved);
    terminal->attached = false;
}

static bool listens(const struct terminal *terminal) {
    if (terminal->attached)
        return terminal->key_count < sizeof terminal->keys;
    return terminal->is_input && !terminal->look_again;
}

void terminal_watch(const struct terminal *terminal, struct pollfd fds[2]) {
    fds[0] = fds[1] = (struct pollfd){.fd = -1};
    if (!terminal->hung_up)
        fds[0] = (struct pollfd){.fd = terminal->outer, .events = listens(terminal) ? POLLIN : 0};
    if (terminal->key_count > 0)
        fds[1] = (struct pollfd){.fd = terminal->master, .events = POLLOUT};
}

// `role` is VINTR or VQUIT.
static bool sends_signal(const struct termios *modes, int role, cc_t key) {
    return (modes->c_lflag & ISIG) && key != _POSIX_VDISABLE && modes->c_cc[role] == key;
}

// Without usher, Ctrl-C would also reach the script or the pipeline that usher is part of. Only the
// caller's own keys count, since the member can set the pty's.
static void share_signal_key(const struct terminal *terminal, int role, int signal,
                             const char *keys, size_t count) {
    cc_t key = terminal->saved.c_cc[role];
    struct termios inner;
    if (!sends_signal(&terminal->saved, role, key) || !memchr(keys, key, count))
        return;
    if (!terminal_has_job_control(terminal) || tcgetattr(terminal->slave, &inner) != 0)
        return;
    if (sends_signal(&inner, role, key))
        kill(0, signal);
}

static void read_keys(struct terminal *terminal) {
    char *keys = terminal->keys + terminal->key_count;
    ssize_t size = read(terminal->outer, keys, sizeof terminal->keys - terminal->key_count);
    if (size > 0) {
        share_signal_key(terminal, VINTR, SIGINT, keys, (size_t)size);
        share_signal_key(terminal, VQUIT, SIGQUIT, keys, (size_t)size);
        terminal->key_count += (size_t)size;
    } else if (size < 0 && errno != EAGAIN) { // put in the background with no signal
        terminal->attached = false;
    }
}

static void write_keys(struct terminal *terminal) {
    ssize_t size = write(terminal->master, terminal->keys, terminal->key_count);
    if (size < 0 && errno == EAGAIN)
        return;
    size_t taken = size < 0 ? terminal->key_count : (size_t)size;
    terminal->key_count -= taken;
    memmove(terminal->keys, terminal->keys + taken, terminal->key_count);
}

// A harness that polls its stdin is never stopped for it. So a whole line that lies unread for a
// while, with no pager in charge of the terminal, is taken to be the harness's.
static bool input_is_unclaimed(struct terminal *terminal, bool arrived) {
    struct termios modes;
    if (arrived)
        terminal->look_again = process_clock_ms() + UNCLAIMED_MS;
    if (!terminal->look_again || process_clock_ms() < terminal->look_again)
        return false;
    terminal->look_again = 0;
    if (!terminal_is_foreground(terminal) || tcgetattr(terminal->outer, &modes) != 0)
        return false;
    return (modes.c_lflag & ICANON) && has_input(terminal);
}

// `outer` can be one that blocks, and terminal_attach may have taken its input since the poll.
bool terminal_serve(struct terminal *terminal, const struct pollfd fds[2]) {
    if (fds[0].revents & ~POLLIN)
        terminal->hung_up = true;
    else if (fds[0].revents && terminal->attached && has_input(terminal))
        read_keys(terminal);
    if (terminal->key_count > 0)
        write_keys(terminal);
    return !terminal->attached && input_is_unclaimed(terminal, fds[0].revents == POLLIN);
}
