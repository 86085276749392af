#include "driver/home/stamp.h"

#include "driver/home/places.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/store/tree.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>

#define STAMP_START "usher-stamp "

enum {
    MAX_STAMP = 256,
    CLOCK_TICK_MS = 11,
};

// FNV-1a. This notices drift, and members can change their own stamps anyway.
static bool mix_item(void *context, const struct tree_item *item, struct error *unused) {
    const struct stat *status = &item->status;
    uint64_t *hash = context;
    AUTO_FREE char *marks = text_format(
        "%s\t%ju %o %jd %jd.%ld\n", item->path, (uintmax_t)status->st_ino, status->st_mode,
        (intmax_t)status->st_size, (intmax_t)status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
    (void)unused;
    for (const char *at = marks; *at; at++)
        *hash = (*hash ^ (unsigned char)*at) * 0x100000001b3;
    return true;
}

static char *describe(const char *copy, const char *digest) {
    uint64_t hash = 0xcbf29ce484222325;
    struct error unused;
    if (!tree_walk(AT_FDCWD, copy, mix_item, NULL, &hash, &unused))
        return NULL;
    return text_format(STAMP_START "%016" PRIx64 " %s", hash, digest);
}

bool stamp_holds(const char *stamp, const char *copy, const char *digest) {
    AUTO_FREE char *written = file_read(stamp, MAX_STAMP, NULL);
    if (!written)
        return false;
    AUTO_FREE char *now = describe(copy, digest ? digest : "");
    return now && text_starts(written, now);
}

bool stamp_has_more(const char *stamp) {
    AUTO_FREE char *written = file_read(stamp, MAX_STAMP, NULL);
    return written && strstr(written, STAMP_HAS_MORE);
}

bool stamp_exists(const char *stamp) {
    AUTO_FREE char *written = file_read(stamp, MAX_STAMP, NULL);
    return written && text_starts(written, STAMP_START);
}

bool stamp_write(const char *stamp, const char *copy, const char *digest, struct error *error) {
    AUTO_FREE char *now = describe(copy, digest);
    // The kernel's clock for files is coarse: a write in the same tick would keep the ctime.
    poll(NULL, 0, CLOCK_TICK_MS);
    if (now && !file_replace(stamp, now, 0600))
        return places_cannot_write(stamp, error);
    return true;
}
