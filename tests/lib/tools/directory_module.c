// An NSS module for a directory with one group, "shared", to which alice belongs.
#include <grp.h>
#include <nss.h>
#include <string.h>

enum {
    SHARED_GID = 50000
};

enum nss_status _nss_directory_getgrnam_r(const char *name, struct group *group) {
    static char *nobody[] = {NULL};
    if (strcmp(name, "shared") != 0)
        return NSS_STATUS_NOTFOUND;
    *group = (struct group){"shared", "x", SHARED_GID, nobody};
    return NSS_STATUS_SUCCESS;
}

enum nss_status _nss_directory_initgroups_dyn(const char *user, gid_t primary, long *used,
                                              const long *room, gid_t **groups) {
    (void)primary;
    if (strcmp(user, "alice") == 0 && *used < *room)
        (*groups)[(*used)++] = SHARED_GID;
    return NSS_STATUS_NOTFOUND; // so that the local groups are added too
}
