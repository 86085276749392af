#include "enter/zone.h"

#include "enter/notice.h"
#include "lib/base/cleanup.h"
#include "lib/base/io.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <limits.h>

#define ZONES "/usr/share/zoneinfo/"
#define LOCALTIME "/etc/localtime"
#define TIMEZONE "/etc/timezone"
#define NEW ".usher-new"

static bool file_starts(const char *path, const char *text) {
    char start[PATH_MAX] = "";
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || read(fd, start, sizeof start - 1) <= 0)
        return false;
    return text_starts(start, text);
}

static bool link_localtime(const char *file) {
    char now[PATH_MAX] = "";
    if (readlink(LOCALTIME, now, sizeof now - 1) > 0 && text_is(now, file))
        return true;
    unlink(LOCALTIME NEW);
    if (symlink(file, LOCALTIME NEW) != 0)
        return false;
    return rename(LOCALTIME NEW, LOCALTIME) == 0;
}

// Debian's second record of the zone, which Java prefers where it exists.
static bool write_timezone(const char *zone) {
    AUTO_FREE char *line = text_format("%s\n", zone);
    if (access(TIMEZONE, F_OK) != 0 || file_starts(TIMEZONE, line))
        return true;
    unlink(TIMEZONE NEW);
    AUTO_CLOSE int fd = open(TIMEZONE NEW, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0 || !write_all(fd, line, strlen(line)))
        return false;
    return rename(TIMEZONE NEW, TIMEZONE) == 0;
}

static bool record(const char *zone, const char *file) {
    if (!link_localtime(file))
        return false;
    return write_timezone(zone);
}

void zone_apply(void) {
    const char *zone = getenv("TZ");
    if (!zone || !*zone)
        return;
    if (*zone == ':')
        zone++;
    AUTO_FREE char *file = text_format(ZONES "%s", zone);
    // The folder's `localtime` leads back to /etc.
    bool leads_outside = strstr(zone, "..") || strstr(zone, "localtime");
    if (leads_outside || !file_starts(file, "TZif")) {
        notice("TZ '%s' is not a zone in " ZONES "; install tzdata, and write a name such as "
               "Europe/Paris",
               zone);
        return;
    }
    // Where /etc cannot be written, the variable does the job for the command.
    if (getuid() != 0 || access("/etc", W_OK) != 0)
        return;
    if (record(zone, file))
        return;
    notice("cannot record the zone in /etc: %m; mount nothing on " LOCALTIME " or " TIMEZONE
           ", or leave TZ unset");
    unlink(LOCALTIME NEW);
    unlink(TIMEZONE NEW);
}
