#include "driver/files/job.h"

#include "driver/blocked.h"
#include "driver/full_quota.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

static const char *way_out(int cause) {
    switch (cause) {
    case EACCES:
    case EPERM:
        return "check its owner and mode, and those of its folders";
    case EEXIST:
        return "choose another name, or remove it first";
    case ENOTEMPTY:
        return "empty the folder first, or remove it with --recursive";
    case ENOSPC:
        return "free some space";
    case ENOENT:
    case ENOTDIR:
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
        return "check the path";
    case ENOSYS:
        return "use Linux 5.6 or later, and allow the call openat2";
    default:
        return "mend that, and repeat";
    }
}

static char *explain(int cause, const struct files_job *job, const char *path) {
    if (cause != EDQUOT)
        return text_format("%s; %s", strerror(cause), way_out(cause));
    bool is_below_root = job->root >= 0;
    AUTO_FREE char *root = text_format("/proc/self/fd/%d", job->root);
    AUTO_FREE char *remedy = full_quota_remedy(is_below_root ? root : path);
    return text_format("%s; %s", strerror(cause), remedy);
}

void job_note_failure(struct files_job *job, enum error_code code, const char *path,
                      const char *why) {
    int cause = errno;
    if (!why && cause == EXDEV && job->root >= 0) { // from openat2
        code = ERROR_OUTSIDE_ROOT;
        why = "it leads out of --root; give a relative path, with no .. or link that leaves it";
    }
    AUTO_FREE char *shown = blocked_shorten(path);
    AUTO_FREE char *usual = explain(cause, job, path);
    job->cause = code == ERROR_FILE_FAILED ? cause : 0;
    error_format(&job->error, code, "cannot %s '%s': %s", job->request->verb, shown,
                 why ? why : usual);
}
