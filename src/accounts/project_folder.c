// A project's top folder, which is root's in a folder of root's. Root's part of `usher project
// repair` and `erase` ends there: admin/accounts/upkeep.c has the whole sequences.
#include "accounts/project.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/config/trust.h"
#include "lib/protocol/project.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/xattr.h>

static char *link_to_folder(const struct job *job) {
    return text_format(PATH_PROJECT_LINKS "/%lld", job->made.number);
}

// It stays root's, so that no member can open it to others.
static bool share_folder(const struct job *job, struct error *error) {
    if (chown(job->folder, 0, (gid_t)job->made.number) != 0)
        return error_cannot(error, "share", job->folder);
    if (setxattr(job->folder, DEFAULT_ACL, PROJECT_ACL, PROJECT_ACL_SIZE, 0) != 0)
        return error_cannot(error, "set a default ACL on", job->folder);
    // This one says no more than a mode can, so the kernel drops any other in its favour.
    if (setxattr(job->folder, ACCESS_ACL, PROJECT_ACL, PROJECT_ACL_SIZE, 0) != 0 ||
        chmod(job->folder, PROJECT_FOLDER_MODE) != 0)
        return error_cannot(error, "share", job->folder);
    return true;
}

bool project_make_folder(const struct job *job, struct error *error) {
    AUTO_FREE char *link = link_to_folder(job);
    if (mkdir(job->rule->project_root, 0755) != 0 && errno != EEXIST)
        return error_cannot(error, "make", job->rule->project_root);
    if (mkdir(job->folder, 0700) != 0)
        return error_cannot(error, "make", job->folder);
    if (!share_folder(job, error))
        return false;
    unlink(link);
    if (symlink(job->folder, link) != 0)
        return error_cannot(error, "share", job->folder);
    return true;
}

// An admin may have used the path for something else since. So only root may take a folder for the
// project's that has lost its group. It may be missing.
static bool find_folder(struct job *job, struct error *error) {
    AUTO_FREE char *link = link_to_folder(job);
    struct stat status;
    job->folder = file_link_target(AT_FDCWD, link);
    if (!job->folder)
        return error_cannot(error, "read", link);
    AUTO_FREE char *copy = text_copy(job->folder);
    if (!trust_path(dirname(copy), NULL, error))
        return false;
    if (lstat(job->folder, &status) != 0) {
        if (errno != ENOENT)
            return error_cannot(error, "look at", job->folder);
        return true;
    }
    if (!S_ISDIR(status.st_mode))
        return conf_refuse(error, "%s is not a folder; put the project's there, or mount it there",
                           job->folder);
    if (status.st_gid != job->made.number && job->caller.uid != 0)
        return error_set(error, ERROR_NOT_ALLOWED,
                         "%s has lost the project's group; have root run usher project repair",
                         job->folder);
    return true;
}

bool repair_check(struct job *job, struct error *error) {
    if (!project_find(job, false, error))
        return false;
    return find_folder(job, error);
}

// A folder may be missing because its disk is, so only root can have it made anew.
bool repair(struct job *job, struct error *error) {
    if (job->caller.uid == 0 && mkdir(job->folder, 0700) != 0 && errno != EEXIST)
        return error_cannot(error, "make", job->folder);
    return share_folder(job, error);
}

bool share_check(struct job *job, struct error *error) {
    if (!repair_check(job, error))
        return false;
    return job_reach_member(job, job->made.rule, error);
}

bool project_erase_check(struct job *job, struct error *error) {
    const struct group *group;
    if (!project_find(job, true, error) || group_find(job->project, &group, error) != YES)
        return false;
    if (*group->gr_mem)
        return error_set(error, ERROR_PROJECT_IN_USE,
                         "%s still has members, such as %s; run usher project revoke first",
                         job->project, *group->gr_mem);
    job->existed = job->made.state == ROSTER_ERASED;
    if (job->existed)
        return true;
    return find_folder(job, error);
}

// The record comes first, so that nobody is granted a project that is half erased.
bool project_erase(struct job *job, struct error *error) {
    if (job->existed)
        return true;
    job->made.state = ROSTER_ERASING;
    return roster_write(PATH_MADE_PROJECTS, job->project, &job->made, error);
}

bool empty_check(struct job *job, struct error *error) {
    if (!project_erase_check(job, error))
        return false;
    if (job->made.state != ROSTER_ERASING)
        return error_set(error, ERROR_USAGE, "%s is not being erased; see usher project --help",
                         job->project);
    return job_reach_member(job, job->made.rule, error);
}

// The group stays, so that not even groupadd gives its gid again.
bool project_erase_finish(struct job *job, struct error *error) {
    AUTO_FREE char *link = link_to_folder(job);
    if (job->folder && rmdir(job->folder) != 0 && errno != ENOENT)
        return error_set(error, ERROR_FILES_LEFT,
                         "cannot delete %s: %m; as root, remove what is left, and repeat",
                         job->folder);
    job->made.state = ROSTER_ERASED;
    if (!roster_write(PATH_MADE_PROJECTS, job->project, &job->made, error))
        return false;
    if (unlink(link) != 0 && errno != ENOENT)
        return error_cannot(error, "delete", link);
    return true;
}
