#include "accounts/making.h"

#include "lib/policy/ways_to_root.h"

#include <errno.h>
#include <sys/stat.h>

bool making_refuse(const char *name, struct error *error) {
    return error_set(error, ERROR_NAME_TAKEN, "the name %s is taken; choose another", name);
}

bool making_judge(struct job *job, struct manage_wish wish, const char *records,
                  struct list *to_root, struct error *error) {
    const char *name = wish.new_member ? wish.new_member : wish.new_project;
    if (!enrolment_check_name(name, error) || job_find_rule(job, wish, error) != YES)
        return false;
    if (!ways_to_root(to_root, NULL, error) || !enrolment_check_untrusted(name, to_root, error))
        return false;
    if (!roster_read(records, name, &job->made, error))
        return false;
    job->existed = job->made.state == ROSTER_MADE;
    if (job->made.state == ROSTER_NONE || job->caller.uid == 0)
        return true;
    wish.rule = job->made.rule;
    enum answer is_callers = job_find_rule(job, wish, error);
    if (is_callers == NO)
        return making_refuse(name, error);
    return is_callers == YES;
}

bool making_check_maker(enum roster_maker maker, bool may_be_ushers, const char *name,
                        struct error *error) {
    if (maker == MAKER_OTHER || (maker == MAKER_USHER && !may_be_ushers))
        return making_refuse(name, error);
    return maker != MAKER_UNKNOWN;
}

bool making_check_absent(const char *path, const char *name, struct error *error) {
    if (lstat(path, &(struct stat){0}) == 0)
        return making_refuse(name, error);
    return errno == ENOENT || error_cannot(error, "look at", path);
}
