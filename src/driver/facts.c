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

static bool is_executable(int folder, const char *name) {
    struct stat status;
    if (fstatat(folder, name, &status, 0) != 0 || !S_ISREG(status.st_mode))
        return false;
    return faccessat(folder, name, X_OK, 0) == 0;
}

static bool holds_executable(const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing)
        return false;
    const struct dirent *entry = readdir(listing);
    while (entry && !is_executable(dirfd(listing), entry->d_name))
        entry = readdir(listing);
    bool found = entry != NULL;
    closedir(listing);
    return found;
}

// Not through NSS, which a static program cannot load. A directory's user has HOME and USER from
// their login.
static const struct passwd *find_local_account(uid_t uid) {
    AUTO_FCLOSE FILE *accounts = fopen("/etc/passwd", "re");
    if (!accounts)
        return NULL;
    const struct passwd *entry = fgetpwent(accounts);
    while (entry && entry->pw_uid != uid)
        entry = fgetpwent(accounts);
    return entry;
}

char *facts_name_of(uid_t uid) {
    const struct passwd *entry = find_local_account(uid);
    return entry ? text_copy(entry->pw_name) : text_format("uid %u", uid);
}

static bool is_own_folder(const char *path, uid_t uid) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == uid;
}

// The owner's environment is theirs to set or leave out, and their uid may have no account.
static void gather_owner(struct facts *facts) {
    const struct passwd *entry = find_local_account(facts->uid);
    if (entry)
        facts->user = text_copy(entry->pw_name);
    if (!facts->user)
        facts->user = text_format("%u", facts->uid);
    if (!facts->home || *facts->home != '/')
        facts->home = entry ? text_copy(entry->pw_dir) : "/nonexistent";
    facts->may_write_home = facts->uid != 0 && is_own_folder(facts->home, facts->uid);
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
