#include "broker/stamps.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#define SETTLING_MS 1000

static long long in_ms(struct timespec time) {
    return time.tv_sec * 1000LL + time.tv_nsec / 1000000;
}

static void add_file(struct stamps *stamps, const char *file, long long now_ms) {
    struct stat status = {0};
    stat(file, &status);
    const long long stamp[] = {(long long)status.st_ino, in_ms(status.st_ctim)};
    buffer_add(&stamps->seen, (const char *)stamp, sizeof stamp);
    if (llabs(now_ms - in_ms(status.st_ctim)) >= SETTLING_MS)
        return;
    stamps->is_unsettled = true;
    if (status.st_size == 0)
        stamps->has_emptied_file = true;
}

bool stamps_take(struct stamps *stamps, bool list(struct list *files, struct error *error)) {
    AUTO_LIST struct list files = {0};
    AUTO_BUFFER struct buffer old = stamps->seen;
    struct timespec now;
    struct error error;
    // A file's times are coarse, so a second change soon after the first can leave them the same.
    bool may_differ = stamps->is_unsettled;
    *stamps = (struct stamps){0};
    clock_gettime(CLOCK_REALTIME, &now);
    if (!list(&files, &error))
        may_differ = true;
    for (size_t i = 0; i < files.count; i++)
        add_file(stamps, files.items[i], in_ms(now));
    if (may_differ || old.size != stamps->seen.size)
        return true;
    return old.size > 0 && memcmp(old.data, stamps->seen.data, old.size) != 0;
}
