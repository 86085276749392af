#include "driver/handed/copies.h"

#include "driver/folder.h"
#include "driver/handed/lease.h"
#include "driver/tmp/spare.h"
#include "driver/tmp/tmp.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <sys/stat.h>

#define HOLDER_NAME "usher-given"
#define cannot(error, ...) error_set(error, ERROR_CANNOT_GIVE, __VA_ARGS__)

// Not in the run's own TMPDIR, which for the owner, or by a profile, may be one that others share.
static char *find_holder(const struct facts *facts, bool make, struct error *error) {
    AUTO_FREE char *usual = facts->may_write_home ? plan_usual_tmp(facts) : NULL;
    AUTO_FREE char *tmp = tmp_find_private(usual, make);
    if (tmp)
        return text_format("%s/" HOLDER_NAME, tmp);
    error_format(error, ERROR_CANNOT_GIVE,
                 "%s has nowhere to keep the copies for --give; make room in the home or in /tmp",
                 facts->user);
    return NULL;
}

static bool make_holder(const char *holder, struct error *error) {
    struct stat status;
    if (!folder_make(holder, error))
        return false;
    if (lstat(holder, &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return cannot(error, "%s is a link, or another account's; remove it", holder);
    if ((status.st_mode & ACCESSPERMS) != S_IRWXU && chmod(holder, S_IRWXU) != 0)
        return cannot(error, "cannot make %s private: %m; remove it", holder);
    return true;
}

static void name_copies(const struct handing *handing, const char *folder, struct list *copies) {
    for (size_t i = 0; i < handing->given_count; i++)
        list_take(copies,
                  text_format("%s/%zu/%s", folder, i + 1, basename(handing->given[i].path)));
}

static void put_in_plan(const struct handing *handing, const struct list *copies,
                        struct plan *plan) {
    AUTO_LIST struct list originals = {0};
    for (size_t i = 0; i < handing->given_count; i++)
        list_add(&originals, handing->given[i].path);
    plan_name_copies(plan, &originals, copies);
}

static bool write_copy(const struct given_file *file, const char *path) {
    AUTO_FREE char *above = allocated(strndup(path, (size_t)(strrchr(path, '/') - path)));
    size_t size;
    AUTO_FREE char *bytes = file_read_fd(file->fd, MAX_GIVEN_BYTES, &size);
    if (!bytes || mkdir(above, S_IRWXU) != 0)
        return false;
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file->is_executable ? 0700 : 0600);
    if (fd < 0)
        return false;
    if (!handing_write(fd, bytes, size)) {
        cleanup_fd(&fd);
        return false;
    }
    return close(fd) == 0; // NFS tells of a quota only now
}

static bool fill_folder(const struct handing *handing, const char *holder, struct plan *plan,
                        char **folder, struct error *error) {
    AUTO_FREE char *name = lease_template();
    AUTO_FREE char *path = text_format("%s/%s", holder, name);
    AUTO_LIST struct list copies = {0};
    if (!mkdtemp(path))
        return cannot(error, "cannot make a folder in %s: %m; make room there", holder);
    *folder = text_copy(path);
    name_copies(handing, path, &copies);
    for (size_t i = 0; i < copies.count; i++)
        if (!write_copy(&handing->given[i], copies.items[i]))
            return cannot(error, "cannot copy %s to %s: %m; check free space, quota and fsize",
                          handing->given[i].path, holder);
    put_in_plan(handing, &copies, plan);
    return true;
}

bool copies_make(const struct handing *handing, const struct facts *facts, struct plan *plan,
                 char **folder, struct error *error) {
    if (handing->given_count == 0)
        return true;
    AUTO_FREE char *holder = find_holder(facts, true, error);
    if (!holder || !make_holder(holder, error))
        return false;
    lease_sweep(holder);
    mode_t mask = umask(077);
    bool filled = fill_folder(handing, holder, plan, folder, error);
    umask(mask);
    return filled;
}

// From inside it, so that nobody can swap the folder for a link after the check.
static void sweep_if_own(const char *holder) {
    AUTO_CLOSE int fd = open(holder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || status.st_uid != geteuid())
        return;
    if (fchdir(fd) == 0)
        lease_sweep(".");
}

// Every place is tried, since the home may have been full then and not now, or the other way round.
void copies_sweep(const struct facts *facts) {
    AUTO_LIST struct list places = {0};
    if (facts->may_write_home)
        list_take(&places, plan_usual_tmp(facts));
    spare_list(&places);
    for (size_t i = 0; i < places.count; i++) {
        AUTO_FREE char *holder = text_format("%s/" HOLDER_NAME, places.items[i]);
        sweep_if_own(holder);
    }
}

bool copies_foresee(const struct handing *handing, const struct facts *facts, struct plan *plan,
                    struct error *error) {
    if (handing->given_count == 0)
        return true;
    AUTO_FREE char *holder = find_holder(facts, false, error);
    if (!holder)
        return false;
    AUTO_FREE char *folder = text_format("%s/XXXXXX", holder);
    AUTO_LIST struct list copies = {0};
    name_copies(handing, folder, &copies);
    put_in_plan(handing, &copies, plan);
    return true;
}
