#include "driver/home/empty.h"

#include "driver/tmp/spare.h"
#include "driver/tree_empty.h"
#include "lib/base/cleanup.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

static bool open_home(const char *home, int *fd, struct error *error) {
    struct stat status;
    if (stat(home, &status) != 0)
        return errno == ENOENT ||
               error_set(error, ERROR_BAD_HOME, "cannot reach %s: %m; check its path", home);
    if (!S_ISDIR(status.st_mode) || status.st_uid != getuid())
        return error_set(error, ERROR_BAD_HOME,
                         "the member does not own their home %s; chown it to them", home);
    chmod(home, S_IRWXU);
    *fd = open(home, O_RDONLY | O_DIRECTORY);
    return *fd >= 0 || error_set(error, ERROR_BAD_HOME, "cannot open %s: %m; repair it", home);
}

static bool empty_folder(int fd, const char *path, struct error *error) {
    struct tree_left left = tree_empty(fd, path, TREE_OPEN_UP);
    AUTO_FREE char *first = left.first;
    if (left.count > 0)
        return error_set(error, ERROR_FILES_LEFT,
                         "the member cannot delete %s: %s (%zu left in all); as root, remove it or "
                         "its folder, and repeat",
                         first, strerror(left.cause), left.count);
    return true;
}

// Where TMPDIR was while the home could not hold it.
static bool empty_spares(struct error *error) {
    AUTO_LIST struct list spares = {0};
    spare_list(&spares);
    for (size_t i = 0; i < spares.count; i++) {
        const char *holder = dirname(spares.items[i]);
        AUTO_CLOSE int fd = open(holder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
        if (fd < 0)
            return error_set(error, ERROR_FILES_LEFT, "cannot open %s: %m; remove it", holder);
        if (!empty_folder(fd, holder, error))
            return false;
        rmdir(holder);
    }
    return true;
}

// usher-accounts names what stays, since it knows where root finds that.
static void empty_tmp(const char *path) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY);
    if (fd >= 0)
        free(tree_empty(fd, path, TREE_OPEN_UP).first);
}

bool empty_all(const char *home, bool has_own_tmp, struct error *error) {
    AUTO_CLOSE int fd = -1;
    // Anyone can call the driver.
    if (!home || getuid() == 0)
        return error_set(error, ERROR_USAGE, "this is no member's home; see usher member --help");
    if (has_own_tmp) {
        empty_tmp("/tmp");
        empty_tmp("/var/tmp");
    }
    bool has_no_spares = empty_spares(error);
    if (!open_home(home, &fd, error))
        return false;
    if (fd >= 0 && !empty_folder(fd, home, error))
        return false;
    return has_no_spares;
}
