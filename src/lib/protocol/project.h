// What a project's folders are like.
#pragma once

#include <sys/stat.h>

#define ACCESS_ACL "system.posix_acl_access"
#define DEFAULT_ACL "system.posix_acl_default"

// As the kernel takes an ACL: version 2, then user::rwx, group::rwx and other::---. Below a folder
// with a default ACL, the umask does not count.
#define PROJECT_ACL                                                                                \
    "\2\0\0\0"                                                                                     \
    "\1\0\7\0\377\377\377\377"                                                                     \
    "\4\0\7\0\377\377\377\377"                                                                     \
    "\40\0\0\0\377\377\377\377"
#define PROJECT_ACL_SIZE (sizeof PROJECT_ACL - 1)

#define PROJECT_FOLDER_MODE (S_ISGID | S_IRWXU | S_IRWXG)
