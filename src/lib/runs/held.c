#include "lib/runs/held.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#define HOLDER_NAME "usher-detached"

static bool is_published;

void held_take_name(void) {
    prctl(PR_SET_NAME, HOLDER_NAME, 0, 0, 0);
}

bool held_publish(void) {
    AUTO_CLOSE int record = memfd_create(HOLDER_NAME, MFD_CLOEXEC);
    is_published = record >= 0 && dup2(record, STDIN_FILENO) == STDIN_FILENO;
    return is_published;
}

void held_update(const struct held *record) {
    if (is_published && pwrite(STDIN_FILENO, record, sizeof *record, 0) != sizeof *record)
        held_withdraw(); // no record is better than a wrong one
}

void held_withdraw(void) {
    is_published = false;
    prctl(PR_SET_NAME, "usher", 0, 0, 0);
}

bool held_has_name(int process) {
    AUTO_CLOSE int comm = openat(process, "comm", O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *name = comm < 0 ? NULL : file_read_fd(comm, 64, NULL);
    return name && text_is(name, HOLDER_NAME "\n");
}

// Any process can take the name, and have anything as its stdin. So root opens only a file of that
// account's own which is in memory and has no name.
static int open_record(int process, uid_t caller) {
    AUTO_CLOSE int place = openat(process, "fd/0", O_PATH | O_CLOEXEC);
    AUTO_FREE char *path = text_format("/proc/self/fd/%d", place);
    AUTO_FREE char *target = place < 0 ? NULL : file_link_target(AT_FDCWD, path);
    struct stat status;
    if (!target || !text_is(target, "/memfd:" HOLDER_NAME " (deleted)"))
        return -1;
    if (fstat(place, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != caller)
        return -1;
    return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

bool held_read(int process, struct held *record, uid_t *caller) {
    struct stat status;
    if (fstat(process, &status) != 0 || (geteuid() != 0 && status.st_uid != geteuid()))
        return false;
    if (!held_has_name(process))
        return false;
    AUTO_CLOSE int file = open_record(process, status.st_uid);
    if (file < 0 || read(file, record, sizeof *record) != sizeof *record)
        return false;
    *caller = status.st_uid;
    record->run[sizeof record->run - 1] = '\0';
    record->member[sizeof record->member - 1] = '\0';
    record->harness[sizeof record->harness - 1] = '\0';
    record->id[sizeof record->id - 1] = '\0';
    return record->state >= HELD_ATTACHED && record->state <= HELD_ENDED && record->started_ms >= 0;
}
