#include "admin/store/store_write.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/words.h"
#include "lib/config/trust.h"
#include "lib/protocol/report.h"
#include "lib/store/tree.h"

#include <fcntl.h>
#include <sys/file.h>
#include <time.h>

#define STORE_LOCK PATH_STORE "/lock"

bool store_cannot_write(const char *path, struct error *error) {
    return error_set(error, ERROR_BAD_STORE,
                     "cannot write %s: %m; make room (usher prune), or check the file system",
                     path);
}

bool store_make_folder(const char *path, mode_t mode, struct error *error) {
    if (mkdir(path, mode) != 0 && errno != EEXIST)
        return store_cannot_write(path, error);
    return trust_path(path, NULL, error);
}

// The file is root's alone, or any account could hold up an upgrade. It stays open.
static bool lock_store(struct error *error) {
    int fd = open(STORE_LOCK, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return store_cannot_write(STORE_LOCK, error);
    if (flock(fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno == EWOULDBLOCK)
        report_notice("waiting for another change to the store");
    if (flock(fd, LOCK_EX) != 0)
        return store_cannot_write(STORE_LOCK, error);
    return true;
}

bool store_put_file(const char *path, const char *text, struct error *error) {
    if (!file_replace(STORE_DRAFTS "/file", text, 0644))
        return store_cannot_write(path, error);
    if (rename(STORE_DRAFTS "/file", path) != 0)
        return store_cannot_write(path, error);
    return true;
}

// Clears old drafts, and makes whatever a new store lacks.
static bool lay_out_store(struct error *error) {
    if (!tree_remove(STORE_DRAFTS, error))
        return false;
    if (!store_make_folder(STORE_DRAFTS, 0700, error))
        return false;
    bool is_new = !file_exists(STORE_FORMAT_FILE);
    if (is_new && !store_put_file(STORE_FORMAT_FILE, STORE_FORMAT "\n", error))
        return false;
    if (!store_make_folder(STORE_OBJECTS, 0755, error))
        return false;
    return store_make_folder(STORE_HARNESSES, 0755, error);
}

bool store_open(const char *command, struct error *error) {
    if (geteuid() != 0)
        return error_set(error, ERROR_NOT_PRIVILEGED, "%s changes the store; run it as root",
                         command);
    umask(022);
    if (!store_make_folder(PATH_STORE, 0755, error))
        return false;
    if (!lock_store(error))
        return false;
    if (!store_check_format(error))
        return false;
    return lay_out_store(error);
}

static bool sync_folder(const char *path, struct error *error) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || fsync(fd) != 0)
        return store_cannot_write(path, error);
    return true;
}

static char *record_line(const struct version *version) {
    AUTO_FREE char *start = text_format("%s %lld %lld %lld", version->digest, version->size,
                                        version->installed, version->retired);
    if (version->entry)
        return text_format("%s %s\n", start, version->entry);
    return text_format("%s\n", start);
}

bool store_write(const char *harness, const struct versions *versions, struct error *error) {
    AUTO_FREE char *path = text_format(STORE_HARNESSES "/%s", harness);
    AUTO_LIST struct list lines = {0};
    for (size_t i = 0; i < versions->count; i++)
        list_take(&lines, record_line(&versions->items[i]));
    AUTO_FREE char *text = words_join(&lines, "");
    if (!sync_folder(STORE_OBJECTS, error))
        return false;
    if (!store_put_file(path, text, error))
        return false;
    return sync_folder(STORE_HARNESSES, error);
}

void store_promote(struct versions *versions, size_t index) {
    struct version chosen = versions->items[index];
    versions->items[0].retired = time(NULL);
    memmove(versions->items + 1, versions->items, index * sizeof chosen);
    versions->items[0] = chosen;
    versions->items[0].retired = 0;
}
