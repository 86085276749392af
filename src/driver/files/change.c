// The operations mkdir, rename and remove. None follows a link that is its path's last name.
#include "driver/files/move.h"
#include "driver/files/resolve.h"
#include "driver/project/projects.h"
#include "driver/project/share.h"
#include "driver/tree_empty.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

static bool make_folder(const struct files_job *job, const char *path) {
    AUTO_PLACE struct place place = {.folder = -1};
    return resolve_place(job, path, &place) && mkdirat(place.folder, place.name, 0777) == 0;
}

// Another process may make it at the same time.
static bool ensure_folder(const struct files_job *job, const char *path, bool is_last) {
    struct stat status;
    if (make_folder(job, path))
        return true;
    int cause = errno;
    if (resolve_stat(job, path, O_DIRECTORY, &status))
        return true;
    bool is_taken = is_last && (errno == ENOTDIR || errno == ENOENT);
    if (cause != EEXIST || is_taken)
        errno = cause;
    return false;
}

bool files_mkdir(struct files_job *job) {
    const char *path = job->request->path;
    if (!job->request->recursive)
        return make_folder(job, path) || job_fail(job, path);
    for (size_t end = 0; path[end];) {
        end += strcspn(path + end, "/");
        end += strspn(path + end, "/");
        AUTO_FREE char *above = allocated(strndup(path, end));
        if (!ensure_folder(job, above, !path[end]))
            return job_fail(job, path);
    }
    return true;
}

static bool find_name(struct files_job *job, const char *path, struct place *place) {
    if (!resolve_place(job, path, place))
        return job_fail(job, path);
    errno = EINVAL;
    if (text_is(place->name, ".") || text_is(place->name, ".."))
        return job_refuse(job, ERROR_FILE_FAILED, path,
                          "it ends in . or .., or in no name; give the folder's own name");
    return true;
}

// A final slash asks for a folder, and a link to one is none.
static bool look_at(struct files_job *job, const struct place *place, bool wants_folder,
                    struct stat *status) {
    if (fstatat(place->folder, place->name, status, AT_SYMLINK_NOFOLLOW) != 0)
        return job_fail(job, job->request->path);
    errno = ENOTDIR;
    if (wants_folder && !S_ISDIR(status->st_mode))
        return job_refuse(job, ERROR_FILE_FAILED, job->request->path,
                          "it is a file or a link, not a folder; leave out the final slash");
    return true;
}

// What is moved keeps its group and mode, with which the project's other members could not use it.
static void share_if_moved_in(const struct place *from, const struct place *to) {
    struct stat old;
    struct stat new;
    if (fstat(from->folder, &old) != 0 || fstat(to->folder, &new) != 0 || old.st_gid == new.st_gid)
        return;
    AUTO_FREE char *project = projects_folder_of(new.st_gid);
    AUTO_FREE char *self = resolve_proc_path(to->folder);
    AUTO_FREE char *folder = file_link_target(AT_FDCWD, self);
    if (!project || !folder || !file_is_within(folder, project))
        return;
    struct share share = {.gid = new.st_gid};
    share_tree(&share, to->folder, to->name, to->name);
    list_clear(&share.left);
}

bool files_rename(struct files_job *job) {
    const struct files_request *request = job->request;
    AUTO_PLACE struct place from = {.folder = -1};
    AUTO_PLACE struct place to = {.folder = -1};
    struct stat status;
    if (!find_name(job, request->path, &from) || !find_name(job, request->to, &to))
        return false;
    if (!look_at(job, &from, from.has_slash || to.has_slash, &status))
        return false;
    if (move_name(from.folder, from.name, to.folder, to.name, !request->no_overwrite)) {
        share_if_moved_in(&from, &to);
        return true;
    }
    int cause = errno;
    AUTO_FREE char *both = text_format("%s' to '%s", request->path, request->to);
    errno = cause;
    if (cause == EXDEV)
        return job_refuse(job, ERROR_FILE_FAILED, both,
                          "they are on different mounts; read, write and remove it instead");
    return job_fail(job, both);
}

static bool empty_folder(struct files_job *job, const struct place *place) {
    const char *path = job->request->path;
    AUTO_CLOSE int fd = openat(place->folder, place->name, O_PATH | O_DIRECTORY | O_NOFOLLOW);
    if (fd < 0)
        return job_fail(job, path);
    struct tree_left left = tree_empty(fd, path, TREE_KEEP_MODES);
    AUTO_FREE char *first = left.first;
    errno = left.cause;
    return left.count == 0 || job_fail(job, first);
}

bool files_remove(struct files_job *job) {
    const char *path = job->request->path;
    AUTO_PLACE struct place place = {.folder = -1};
    struct stat status;
    if (!find_name(job, path, &place) || !look_at(job, &place, place.has_slash, &status))
        return false;
    // This comes first, so that a folder which could never go, such as a mount, is not emptied.
    if (unlinkat(place.folder, place.name, S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0) == 0)
        return true;
    if (errno != ENOTEMPTY || !job->request->recursive)
        return job_fail(job, path);
    if (!empty_folder(job, &place))
        return false;
    return unlinkat(place.folder, place.name, AT_REMOVEDIR) == 0 || job_fail(job, path);
}
