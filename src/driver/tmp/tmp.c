#include "driver/tmp/tmp.h"

#include "driver/blocked.h"
#include "driver/folder.h"
#include "driver/tmp/spare.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <sys/stat.h>

enum {
    // A socket's path has 107 bytes. This leaves 55, as macOS does, so portable programs fit.
    LONGEST_PATH = 52
};

static struct trial try_missing(const char *usual, bool make) {
    struct error unused;
    if (make && !folder_make(usual, &unused))
        return (struct trial){LACKS_WRITING, errno};
    AUTO_FREE char *nearest = folder_nearest(usual);
    return trial_of(nearest);
}

static struct trial try_home(const char *usual, bool make) {
    struct stat status;
    struct trial trial;
    if (stat(usual, &status) != 0)
        trial = try_missing(usual, make);
    else if (status.st_uid != geteuid())
        trial = (struct trial){LACKS_WRITING, EACCES}; // its owner could read or swap any file
    else
        trial = trial_of(usual);
    if (strlen(usual) > LONGEST_PATH)
        trial.lacks |= LACKS_SHORT_PATH;
    return trial;
}

static char *spare_if_better(const char *shared, unsigned lacks, bool make) {
    if (!spare_is_safe_in(shared))
        return NULL;
    unsigned spare_lacks = trial_of(shared).lacks;
    if (spare_lacks & LACKS_WRITING || spare_lacks >= lacks)
        return NULL;
    return spare_find(shared, make);
}

static char *find_spare(unsigned lacks, bool make) {
    static const char *const last_resorts[] = {"/var/tmp", "/dev/shm"};
    char *spare = spare_if_better("/tmp", lacks, make);
    if (lacks & LACKS_WRITING)
        for (size_t i = 0; !spare && i < COUNT(last_resorts); i++)
            spare = spare_if_better(last_resorts[i], lacks, make);
    return spare;
}

struct tmp_choice tmp_choose(const char *usual, bool make) {
    struct tmp_choice choice = {.home = try_home(usual, make)};
    if (choice.home.lacks != 0)
        choice.spare = find_spare(choice.home.lacks, make);
    return choice;
}

char *tmp_find_private(const char *usual, bool make) {
    if (!usual)
        return find_spare(LACKS_WRITING, make);
    struct tmp_choice choice = tmp_choose(usual, make);
    if (choice.spare || choice.home.lacks & LACKS_WRITING)
        return choice.spare;
    return text_copy(usual);
}

char *tmp_explain(const char *usual, const struct tmp_choice *choice) {
    if (choice->home.lacks & LACKS_WRITING) {
        errno = choice->home.cause;
        AUTO_BLOCKED struct blocked blocked = blocked_at(usual);
        return text_format("TMPDIR is %s, since the home cannot hold it: %s; %s", choice->spare,
                           blocked.cause, blocked.remedy);
    }
    const char *reason = "the home's path is too long for sockets";
    if (choice->home.lacks & LACKS_PROGRAMS)
        reason = "programs cannot run from the home";
    else if (choice->home.lacks & LACKS_SPECIAL_FILES)
        reason = "the home cannot hold links, FIFOs or sockets";
    return text_format("TMPDIR is %s, since %s", choice->spare, reason);
}
