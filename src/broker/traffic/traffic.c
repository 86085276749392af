#include "broker/traffic/traffic.h"

#include "broker/log.h"
#include "broker/traffic/files.h"
#include "broker/traffic/line.h"
#include "lib/base/cleanup.h"

#include <time.h>

long long traffic_clock_ms(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

void traffic_record(const struct traffic_row *row) {
    static bool is_failing;
    AUTO_FREE char *line = traffic_line_write(row);
    bool is_written = traffic_files_append(row->uid, row->is_refused, line);
    if (!is_written && !is_failing)
        log_line("traffic of %s goes unrecorded, since " PATH_TRAFFIC " cannot be written: %m",
                 row->member);
    is_failing = !is_written;
}
