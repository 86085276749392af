#include "driver/project/projects.h"

#include "driver/project/repositories.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"

#include <sys/stat.h>

char *projects_folder_of(gid_t gid) {
    AUTO_FREE char *link = text_format(PATH_PROJECT_LINKS "/%u", gid);
    struct stat status;
    // An admin may have deleted the project, and used its path or its gid for something else.
    if (stat(link, &status) != 0 || status.st_gid != gid)
        return NULL;
    return realpath(link, NULL);
}

void projects_find(const char *cwd, struct facts *facts) {
    if (!file_exists(PATH_PROJECT_LINKS))
        return;
    int room = getgroups(0, NULL);
    if (room <= 0)
        return;
    AUTO_FREE gid_t *groups = allocated(calloc((size_t)room, sizeof *groups));
    int count = getgroups(room, groups);
    for (int i = 0; i < count; i++) {
        char *folder = projects_folder_of(groups[i]);
        if (!folder)
            continue;
        list_take(&facts->projects, folder);
        repositories_around(folder, cwd, &facts->repositories);
    }
}
