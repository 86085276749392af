#include "lib/base/prefixes.h"

#include <string.h>

bool prefixes_next(const char *path, size_t *length) {
    if (path[*length] == '\0')
        return false;
    bool is_root = *length == 0 && *path == '/';
    *length += is_root ? 1 : 1 + strcspn(path + *length + 1, "/");
    return true;
}
