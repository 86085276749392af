// `usher member secrets`. The text is never looked at.
#include "accounts/job.h"
#include "lib/base/cleanup.h"
#include "lib/base/io.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/config/secret_files.h"
#include "lib/config/trust.h"
#include "lib/protocol/protocol.h"

#include <fcntl.h>
#include <sys/stat.h>

// One name for every draft, so that a kill leaves at most one, which the next command deletes.
#define SECRETS_DRAFT PATH_SECRETS "/.draft"
#define MAX_PARTS 16 // so that a caller cannot fill /etc

// Before the lock, so that a slow caller holds nobody up. The size is told beforehand, so that a
// caller who dies half way does not leave half a file.
bool secrets_receive(struct job *job, struct error *error) {
    job->secrets = allocated(malloc(job->secrets_size + 1));
    for (size_t done = 0; done < job->secrets_size;) {
        ssize_t size = read(FD_CONTROL, job->secrets + done, job->secrets_size - done);
        if (size <= 0)
            return error_set(error, ERROR_BAD_ENV_FILE, "the secrets were cut short; repeat");
        done += (size_t)size;
    }
    return true;
}

bool secrets_check(struct job *job, struct error *error) {
    if (!job_reach_member(job, NULL, error) || !job_check_not_erased(job, error))
        return false;
    if (job->part && !enrolment_check_name(job->part, error))
        return false;
    return trust_path(PATH_SECRETS, NULL, error);
}

bool secrets_check_room(struct job *job, struct error *error) {
    AUTO_LIST struct list files = {0};
    if (!secrets_check(job, error) || !secret_files_list(job->member.name, &files, error))
        return false;
    AUTO_FREE char *file = secret_files_part(job->member.name, job->part);
    if (files.count >= MAX_PARTS && !list_has(&files, file))
        return error_set(error, ERROR_BAD_ENV_FILE, "%s has %d parts already; --clear one first",
                         job->member.name, MAX_PARTS);
    return true;
}

static bool write_draft(const struct job *job) {
    AUTO_CLOSE int draft = open(SECRETS_DRAFT, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (draft < 0 || !write_all(draft, job->secrets, job->secrets_size))
        return false;
    return fsync(draft) == 0;
}

bool secrets_replace(struct job *job, struct error *error) {
    AUTO_FREE char *file = secret_files_part(job->member.name, job->part);
    AUTO_FREE char *folder = secret_files_folder(job->member.name);
    if (!text_is(job->part, SECRETS_DEFAULT_PART) && mkdir(folder, 0700) != 0 && errno != EEXIST)
        return error_cannot(error, "make", folder);
    unlink(SECRETS_DRAFT);
    if (write_draft(job) && rename(SECRETS_DRAFT, file) == 0)
        return true;
    int cause = errno;
    unlink(SECRETS_DRAFT);
    errno = cause;
    return error_cannot(error, "write", file);
}

bool secrets_clear(struct job *job, struct error *error) {
    AUTO_FREE char *folder = secret_files_folder(job->member.name);
    AUTO_LIST struct list files = {0};
    if (job->part)
        list_take(&files, secret_files_part(job->member.name, job->part));
    else if (!secret_files_list(job->member.name, &files, error))
        return false;
    list_add(&files, SECRETS_DRAFT);
    for (size_t i = 0; i < files.count; i++)
        if (unlink(files.items[i]) != 0 && errno != ENOENT)
            return error_cannot(error, "delete", files.items[i]);
    if (rmdir(folder) != 0 && errno != ENOENT && errno != ENOTEMPTY)
        return error_cannot(error, "delete", folder);
    return true;
}
