#include "enter/zone.h"

#include "lib/base/cleanup.h"
#include "lib/base/io.h"
#include "lib/base/text.h"
#include "lib/protocol/report.h"

#include <fcntl.h>
#include <limits.h>

#define ZONES "/usr/share/zoneinfo/"
#define LOCALTIME "/etc/localtime"
#define TIMEZONE "/etc/timezone"
#define NEW ".usher-new"

static bool file_starts(const char *path, const char *text) {
    char start[PATH_MAX] = "";
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd >= 0 && read(fd, start, sizeof start - 1) > 0 && text_starts(start, text);
}

static bool link_localtime(const char *file) {
    char now[PATH_MAX] = "";
    if (readlink(LOCALTIME, now, sizeof now - 1) > 0 && text_is(now, file))
        return true;
    unlink(LOCALTIME NEW);
    return symlink(file, LOCALTIME NEW) == 0 && rename(LOCALTIME NEW, LOCALTIME) == 0;
}

// Debian's second record of the zone, which Java prefers where it exists.
static bool write_timezone(const char *zone) {
    AUTO_FREE char *line = text_format("%s\n", zone);
    if (access(TIMEZONE, F_OK) != 0 || file_starts(TIMEZONE, line))
        return true;
    unlink(TIMEZONE NEW);
    AUTO_CLOSE int fd = open(TIMEZONE NEW, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return fd >= 0 && write_all(fd, line, strlen(line)) && rename(TIMEZONE NEW, TIMEZONE) == 0;
}

void zone_apply(void) {
    struct error warning;
    const char *zone = getenv("TZ");
    if (!zone || !*zone)
        return;
    zone += *zone == ':';
    AUTO_FREE char *file = text_format(ZONES "%s", zone);
    // The folder's `localtime` leads back to /etc.
    if (strstr(zone, "..") || strstr(zone, "localtime") || !file_starts(file, "TZif")) {
        error_format(&warning, ERROR_USAGE,
                     "TZ '%s' is not a zone in " ZONES "; install tzdata, and write a name such as "
                     "Europe/Paris",
                     zone);
        report_notice(warning.message);
        return;
    }
    // Where /etc cannot be written, the variable does the job for the command.
    if (getuid() != 0 || access("/etc", W_OK) != 0 ||
        (link_localtime(file) && write_timezone(zone)))
        return;
    error_format(&warning, ERROR_SYSTEM,
                 "cannot record the zone in /etc: %m; mount nothing on " LOCALTIME " or " TIMEZONE
                 ", or leave TZ unset");
    report_notice(warning.message);
    unlink(LOCALTIME NEW);
    unlink(TIMEZONE NEW);
}
