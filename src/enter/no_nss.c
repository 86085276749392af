#include "enter/no_nss.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

// A line that starts with + or - is NIS's, and would read as id 0.
static bool is_nis(const char *name) {
    return strchr("+-", *name) != NULL;
}

// The end of the file and a missing file both give ENOENT. NSS leaves errno 0 for "no such entry".
static void *no_entry(void) {
    if (errno == ENOENT)
        errno = 0;
    return NULL;
}

static struct passwd *next_user(FILE *file) {
    for (;;) {
        struct passwd *entry = file ? fgetpwent(file) : NULL;
        if (!entry)
            return no_entry();
        if (!is_nis(entry->pw_name))
            return entry;
    }
}

static struct group *next_group(FILE *file) {
    for (;;) {
        struct group *entry = file ? fgetgrent(file) : NULL;
        if (!entry)
            return no_entry();
        if (!is_nis(entry->gr_name))
            return entry;
    }
}

// Each finds by name if there is one, else by id.
static struct passwd *find_user(const char *name, uid_t uid) {
    AUTO_FCLOSE FILE *file = fopen("/etc/passwd", "re");
    for (struct passwd *entry = next_user(file); entry; entry = next_user(file))
        if (name ? text_is(entry->pw_name, name) : entry->pw_uid == uid)
            return entry;
    return NULL;
}

static struct group *find_group(const char *name, gid_t gid) {
    AUTO_FCLOSE FILE *file = fopen("/etc/group", "re");
    for (struct group *entry = next_group(file); entry; entry = next_group(file))
        if (name ? text_is(entry->gr_name, name) : entry->gr_gid == gid)
            return entry;
    return NULL;
}

struct passwd *__wrap_getpwnam(const char *name) {
    return find_user(name, 0);
}

struct passwd *__wrap_getpwuid(uid_t uid) {
    return find_user(NULL, uid);
}

struct group *__wrap_getgrnam(const char *name) {
    return find_group(name, 0);
}

struct group *__wrap_getgrgid(gid_t gid) {
    return find_group(NULL, gid);
}

static bool lists(const struct group *group, const char *user) {
    for (char **member = group->gr_mem; *member; member++)
        if (text_is(*member, user))
            return true;
    return false;
}

int __wrap_getgrouplist(const char *user, gid_t primary, gid_t *groups, int *count) {
    AUTO_FCLOSE FILE *file = fopen("/etc/group", "re");
    int room = *count;
    *count = 1;
    if (room > 0)
        groups[0] = primary;
    for (const struct group *entry = next_group(file); entry; entry = next_group(file)) {
        if (entry->gr_gid == primary || !lists(entry, user))
            continue;
        if (*count < room)
            groups[*count] = entry->gr_gid;
        ++*count;
    }
    return *count <= room ? *count : -1;
}

// Only libcap-ng's capng_change_id asks for this, and usher does not call that.
int __wrap_initgroups(const char *user, gid_t primary) {
    (void)user;
    (void)primary;
    errno = ENOSYS;
    return -1;
}
