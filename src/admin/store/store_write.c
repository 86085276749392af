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

static bool make_folder(const char *path, mode_t mode, struct error *error) {
    return (mkdir(path, mode) == 0 || errno == EEXIST || store_cannot_write(path, error)) &&
           trust_path(path, NULL, error);
}

// Root's alone, or any account could hold up an upgrade.
static bool lock_store(struct error *error) {
    int fd = open(STORE_LOCK, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno == EWOULDBLOCK)
        report_notice("waiting for another change to the store");
    return (fd >= 0 && flock(fd, LOCK_EX) == 0) || store_cannot_write(STORE_LOCK, error);
}

static bool put_file(const char *path, const char *text, struct error *error) {
    return (file_replace(STORE_DRAFTS "/file", text, 0644) &&
            rename(STORE_DRAFTS "/file", path) == 0) ||
           store_cannot_write(path, error);
}

bool store_open(const char *command, struct error *error) {
    if (geteuid() != 0)
        return error_set(error, ERROR_NOT_PRIVILEGED, "%s changes the store; run it as root",
                         command);
    umask(022);
    return make_folder(PATH_STORE, 0755, error) && lock_store(error) && store_check_format(error) &&
           tree_remove(STORE_DRAFTS, error) && make_folder(STORE_DRAFTS, 0700, error) &&
           (file_exists(STORE_FORMAT_FILE) ||
            put_file(STORE_FORMAT_FILE, STORE_FORMAT "\n", error)) &&
           make_folder(STORE_OBJECTS, 0755, error) && make_folder(STORE_HARNESSES, 0755, error);
}

static bool sync_folder(const char *path, struct error *error) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (fd >= 0 && fsync(fd) == 0) || store_cannot_write(path, error);
}

bool store_write(const char *harness, const struct versions *versions, struct error *error) {
    AUTO_FREE char *path = text_format(STORE_HARNESSES "/%s", harness);
    AUTO_LIST struct list lines = {0};
    for (size_t i = 0; i < versions->count; i++) {
        const struct version *it = &versions->items[i];
        list_take(&lines,
                  text_format("%s %lld %lld %lld%s%s\n", it->digest, it->size, it->installed,
                              it->retired, it->entry ? " " : "", it->entry ? it->entry : ""));
    }
    AUTO_FREE char *text = words_join(&lines, "");
    return sync_folder(STORE_OBJECTS, error) && put_file(path, text, error) &&
           sync_folder(STORE_HARNESSES, error);
}

void store_promote(struct versions *versions, size_t index) {
    struct version chosen = versions->items[index];
    versions->items[0].retired = time(NULL);
    memmove(versions->items + 1, versions->items, index * sizeof chosen);
    versions->items[0] = chosen;
    versions->items[0].retired = 0;
}
