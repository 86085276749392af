// The static build's lookups. NSS loads shared libraries, so the linker sends each of these calls
// here (--wrap), where /etc/passwd and /etc/group are read directly.
#pragma once

#include <grp.h>
#include <pwd.h>

struct passwd *__wrap_getpwnam(const char *name);
struct passwd *__wrap_getpwuid(uid_t uid);
struct group *__wrap_getgrnam(const char *name);
struct group *__wrap_getgrgid(gid_t gid);
int __wrap_getgrouplist(const char *user, gid_t primary, gid_t *groups, int *count);
int __wrap_initgroups(const char *user, gid_t primary);
