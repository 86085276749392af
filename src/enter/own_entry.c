#include "enter/own_entry.h"

#include "enter/accounts.h"
#include "enter/notice.h"
#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/io.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>

static bool ends_in_mid_line(int fd, off_t size) {
    char last = '\n';
    return size > 0 && pread(fd, &last, 1, size - 1) == 1 && last != '\n';
}

// In place, since the user cannot write to /etc itself.
static bool append_line(const char *path, const char *line) {
    AUTO_CLOSE int fd = open(path, O_RDWR | O_APPEND | O_CLOEXEC);
    if (fd < 0)
        return false;
    off_t size = lseek(fd, 0, SEEK_END);
    AUTO_FREE char *text = text_format("%s%s\n", ends_in_mid_line(fd, size) ? "\n" : "", line);
    if (write_all(fd, text, strlen(text)))
        return true;
    // Half a line would be read as an account with other ids.
    int cause = errno;
    if (ftruncate(fd, size) == 0)
        errno = cause;
    return false;
}

static char *free_name(const char *name, bool is_taken, id_t id) {
    return is_taken ? text_format("%s-%u", name, id) : text_copy(name);
}

static void add_user(const char *asked, struct list *env) {
    const char *home = env_get(env, "HOME");
    AUTO_FREE char *name = free_name(asked, getpwnam(asked) != NULL, getuid());
    if (strpbrk(home, ":\n") || strpbrk(name, ":\n")) {
        notice("uid %u has no account, and /etc/passwd cannot hold a colon or a line break; "
               "remove it from HOME",
               getuid());
        return;
    }
    AUTO_FREE char *line =
        text_format("%s:*:%u:%u::%s:%s", name, getuid(), getgid(), home, accounts_shell());
    if (!append_line("/etc/passwd", line)) {
        notice("uid %u has no account, which ssh and some other programs need, and cannot add "
               "one: %m; add it to the image, or make /etc/passwd writable by gid %u",
               getuid(), getgid());
        return;
    }
    env_set(env, "USER", name);
    env_set(env, "LOGNAME", name);
}

// Programs work with a nameless group, so a failure needs no warning.
static void add_group(const char *asked) {
    AUTO_FREE char *name = free_name(asked, getgrnam(asked) != NULL, getgid());
    AUTO_FREE char *line = text_format("%s:*:%u:", name, getgid());
    append_line("/etc/group", line);
}

void own_entry_add(const char *name, struct list *env) {
    if (!getpwuid(getuid()))
        add_user(name, env);
    if (!getgrgid(getgid()))
        add_group(name);
}
