#include "driver/facts.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool exists(const char *path) {
    return access(path, F_OK) == 0;
}

static bool holds_executable(const char *folder) {
    DIR *listing = opendir(folder);
    bool found = false;
    if (!listing)
        return false;
    for (const struct dirent *entry; !found && (entry = readdir(listing));) {
        struct stat status;
        found = fstatat(dirfd(listing), entry->d_name, &status, 0) == 0 &&
                S_ISREG(status.st_mode) && faccessat(dirfd(listing), entry->d_name, X_OK, 0) == 0;
    }
    closedir(listing);
    return found;
}

// Not through NSS, which a static program cannot load. A directory's user has HOME and USER from
// their login.
static const struct passwd *find_local_account(uid_t uid) {
    AUTO_FCLOSE FILE *accounts = fopen("/etc/passwd", "re");
    const struct passwd *entry = NULL;
    while (accounts && (entry = fgetpwent(accounts)) && entry->pw_uid != uid)
        continue;
    return entry;
}

// The owner's environment is theirs to set or leave out, and their uid may have no account.
static void gather_owner(struct facts *facts) {
    const struct passwd *entry = find_local_account(facts->uid);
    struct stat home;
    if (entry || !facts->user)
        facts->user = entry ? text_copy(entry->pw_name) : text_format("%u", facts->uid);
    if (!facts->home || *facts->home != '/')
        facts->home = entry ? text_copy(entry->pw_dir) : "/nonexistent";
    facts->may_write_home = facts->uid != 0 && stat(facts->home, &home) == 0 &&
                            S_ISDIR(home.st_mode) && home.st_uid == facts->uid;
}

void facts_gather(bool is_member, struct facts *facts) {
    *facts = (struct facts){
        .home = getenv("HOME"),
        .user = getenv("USER"),
        .uid = getuid(),
        .may_write_home = true,
        .environment = environ,
        .exists = exists,
        .holds_executable = holds_executable,
    };
    // A member's come from usher-root. Anyone can claim the role, so root is still kept out.
    if (!is_member || facts->uid == 0 || !facts->home || !facts->user)
        gather_owner(facts);
}
