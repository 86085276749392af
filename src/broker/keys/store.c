#include "broker/keys/store.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/broker/key_file.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>

static char *folder_of(uid_t uid) {
    return text_format(PATH_MEMBER_KEYS "/%u", uid);
}

static char *path_of(uid_t uid, const char *name) {
    return text_format(PATH_MEMBER_KEYS "/%u/%s", uid, name);
}

bool key_store_read(uid_t uid, const char *member, const char *name, char **key,
                    struct error *error) {
    AUTO_FREE char *path = path_of(uid, name);
    AUTO_FREE char *first_line = text_format("%s\n", member);
    size_t size = 0;
    AUTO_FREE char *text = file_read(path, LOGIN_NAME_MAX + KEY_LONGEST + 2, &size);
    *key = NULL;
    if (!text && errno == ENOENT)
        return true;
    if (!text)
        return error_cannot(error, "read", path);
    if (!text_starts(text, first_line))
        return error_set(error, ERROR_BAD_CONFIG,
                         "%s was not set for the account %s; set that key again, or unset it", path,
                         member);
    *key = key_file_parse(path, text + strlen(first_line), size - strlen(first_line), error);
    return *key != NULL;
}

static bool sync_folder(const char *path, struct error *error) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || fsync(fd) != 0)
        return error_cannot(error, "write", path);
    return true;
}

static bool make_folder(const char *parent, const char *path, struct error *error) {
    if (mkdir(path, 0700) == 0)
        return sync_folder(parent, error);
    if (errno != EEXIST)
        return error_cannot(error, "make", path);
    return true;
}

// On a folder that is always there, so that a full disk prevents no deletion.
bool key_store_lock(int *lock, struct error *error) {
    *lock = open(PATH_BROKER_STATE, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*lock < 0 || flock(*lock, LOCK_EX) != 0)
        return error_cannot(error, "lock", PATH_BROKER_STATE);
    return true;
}

bool key_store_write(const struct account *member, const char *name, const char *key,
                     struct error *error) {
    AUTO_FREE char *folder = folder_of(member->uid);
    AUTO_FREE char *path = path_of(member->uid, name);
    AUTO_FREE char *text = text_format("%s\n%s\n", member->name, key);
    if (!make_folder(PATH_BROKER_STATE, PATH_MEMBER_KEYS, error))
        return false;
    if (!make_folder(PATH_MEMBER_KEYS, folder, error))
        return false;
    if (!file_replace(path, text, 0600))
        return error_cannot(error, "write", path);
    return sync_folder(folder, error);
}

bool key_store_delete(uid_t uid, const char *name, struct error *error) {
    AUTO_FREE char *folder = folder_of(uid);
    AUTO_FREE char *path = path_of(uid, name);
    if (unlink(path) != 0)
        return error_cannot(error, "delete", path);
    return sync_folder(folder, error);
}

static bool list_folder(const char *path, struct list *names, struct error *error) {
    if (!file_list(AT_FDCWD, path, names) && errno != ENOENT)
        return error_cannot(error, "read", path);
    return true;
}

// A draft that a crash left goes too.
bool key_store_delete_all(uid_t uid, struct error *error) {
    AUTO_FREE char *folder = folder_of(uid);
    AUTO_LIST struct list names = {0};
    if (!list_folder(folder, &names, error))
        return false;
    for (size_t i = 0; i < names.count; i++)
        if (!key_store_delete(uid, names.items[i], error))
            return false;
    if (rmdir(folder) != 0 && errno != ENOENT)
        return error_cannot(error, "delete", folder);
    return true;
}

bool key_store_list_uids(struct list *uids, struct error *error) {
    return list_folder(PATH_MEMBER_KEYS, uids, error);
}

bool key_store_list_names(uid_t uid, struct list *names, struct error *error) {
    AUTO_FREE char *folder = folder_of(uid);
    AUTO_LIST struct list files = {0};
    if (!list_folder(folder, &files, error))
        return false;
    for (size_t i = 0; i < files.count; i++)
        if (*files.items[i] != '.')
            list_add(names, files.items[i]);
    return true;
}

bool key_store_has(uid_t uid, const char *name) {
    AUTO_FREE char *path = path_of(uid, name);
    return file_exists(path) || errno != ENOENT;
}

time_t key_store_time(uid_t uid, const char *name) {
    AUTO_FREE char *path = path_of(uid, name);
    struct stat status;
    return lstat(path, &status) == 0 ? status.st_mtime : -1;
}
