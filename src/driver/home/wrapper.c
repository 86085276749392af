#include "driver/home/wrapper.h"

#include "driver/folder.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"

#include <sys/stat.h>

// Homes hold this text, so a release that changes it must still know this one as its own.
static char *wrapper_text(const struct places *places) {
    return text_format("#!/bin/sh\n"
                       "# Made by usher, which leaves it alone once it is edited.\n"
                       "exec '" PATH_USHER "' run %s \"$@\"\n",
                       places->harness);
}

enum fault wrapper_check(const struct places *places) {
    AUTO_FREE char *wanted = wrapper_text(places);
    struct stat status;
    if (lstat(places->wrapper, &status) != 0)
        return FAULT_MISSING;
    if (!S_ISREG(status.st_mode))
        return FAULT_FOREIGN_WRAPPER;
    AUTO_FREE char *found = file_read(places->wrapper, strlen(wanted), NULL);
    if (!found || !text_is(found, wanted))
        return FAULT_FOREIGN_WRAPPER;
    return (status.st_mode & (S_IXUSR | S_IWOTH)) == S_IXUSR ? FAULT_NONE : FAULT_STALE;
}

bool wrapper_write(const struct places *places, struct error *error) {
    AUTO_FREE char *text = wrapper_text(places);
    if (!folder_make(places->wrappers, error))
        return false;
    if (!file_replace(places->wrapper, text, 0755))
        return places_cannot_write(places->wrapper, error);
    return true;
}
