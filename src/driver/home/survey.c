#include "driver/home/survey.h"

#include "driver/blocked.h"
#include "driver/folder.h"
#include "driver/home/fault.h"
#include "driver/tmp/trial.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
    MAX_DEPTH = 100,
    MOST_ENTRIES = 100000, // so that one member's huge cache cannot hold up `verify --all`
};

static enum fault fault_of(int cause, const struct stat *status) {
    if (cause == EROFS)
        return FAULT_READ_ONLY;
    if (cause == ENOSPC || cause == EDQUOT)
        return FAULT_NO_SPACE;
    return status->st_uid == geteuid() ? FAULT_NOT_WRITABLE : FAULT_NOT_OWNED;
}

static enum fault judge(const char *folder) {
    struct stat status;
    if (stat(folder, &status) != 0 || !S_ISDIR(status.st_mode))
        return FAULT_NOT_A_FOLDER;
    if (access(folder, R_OK | W_OK | X_OK) != 0)
        return fault_of(errno, &status);
    struct trial trial = trial_of(folder);
    return trial.lacks & LACKS_WRITING ? fault_of(trial.cause, &status) : FAULT_NONE;
}

// The folder above may be one such as /var/lib, which nobody should be told to chown.
static void report_above(const char *above, const char *path) {
    AUTO_FREE char *wanted = blocked_shorten(path);
    AUTO_FREE char *text = text_format("belongs to another account, and is in the way of %s; let "
                                       "the home's owner use it, or make that folder for them",
                                       wanted);
    fault_report_as(FAULT_NOT_OWNED, above, text);
}

bool survey_folder(const char *path) {
    AUTO_FREE char *nearest = folder_nearest(path);
    enum fault fault = judge(nearest);
    if (fault == FAULT_NOT_OWNED && !text_is(nearest, path))
        report_above(nearest, path);
    else
        fault_report(fault, nearest);
    return fault == FAULT_NONE;
}

void survey_private_folder(const char *path) {
    struct stat status;
    if (survey_folder(path) && stat(path, &status) == 0 && status.st_uid != geteuid())
        fault_report(FAULT_NOT_OWNED, path);
}

// What the account itself has made read-only, as git does with its objects, is no fault.
static bool is_foreign(const char *path, const struct stat *status) {
    if (status->st_uid == geteuid() || S_ISLNK(status->st_mode))
        return false;
    return access(path, R_OK | W_OK) != 0 && errno == EACCES;
}

void survey_file(const char *path) {
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && is_foreign(path, &status))
        fault_report(FAULT_NOT_OWNED, path);
}

struct census {
    size_t seen, foreign;
    char *first; // the first foreign entry
};

// This goes on past what it cannot read, and past what a run deletes meanwhile.
static void count_foreign(const char *folder, int depth, struct census *census) {
    AUTO_LIST struct list names = {0};
    file_list(AT_FDCWD, folder, &names);
    for (size_t i = 0; i < names.count && census->seen < MOST_ENTRIES; i++) {
        AUTO_FREE char *path = text_format("%s/%s", folder, names.items[i]);
        struct stat status;
        census->seen++;
        if (lstat(path, &status) != 0)
            continue;
        if (is_foreign(path, &status)) {
            census->foreign++;
            if (!census->first)
                census->first = text_copy(path);
        } else if (S_ISDIR(status.st_mode) && depth < MAX_DEPTH) {
            count_foreign(path, depth + 1, census);
        }
    }
}

void survey_state_folder(const char *path, const char *user) {
    struct census census = {0};
    if (!survey_folder(path))
        return;
    count_foreign(path, 0, &census);
    if (!census.first)
        return;
    AUTO_FREE char *folder = blocked_shorten(path);
    AUTO_FREE char *more = text_format(", and so do %zu more", census.foreign - 1);
    AUTO_FREE char *text = text_format("belongs to another account%s; run chown -R %s %s",
                                       census.foreign > 1 ? more : "", user, folder);
    fault_report_as(FAULT_NOT_OWNED, census.first, text);
    free(census.first);
}
