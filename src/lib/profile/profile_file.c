#include "lib/profile/profile_file.h"

#include "lib/base/cleanup.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/config/trust.h"

bool profile_file_find(const char *harness, char **file, struct error *error) {
    static const char *const folders[] = {PATH_PROFILES, PATH_SHIPPED_PROFILES};
    *file = NULL;
    for (size_t i = 0; i < COUNT(folders) && !*file; i++) {
        AUTO_FREE char *path = text_format("%s/%s.conf", folders[i], harness);
        bool exists;
        if (!trust_path(path, &exists, error))
            return false;
        *file = exists ? text_copy(path) : NULL;
    }
    return true;
}
