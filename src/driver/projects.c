#include "driver/projects.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"

#include <sys/stat.h>

static void add_project_of(gid_t gid, struct list *folders) {
    AUTO_FREE char *link = text_format(PATH_PROJECT_LINKS "/%u", gid);
    struct stat status;
    // An admin may have deleted the project, and used its path or its gid for something else.
    if (stat(link, &status) != 0 || status.st_gid != gid)
        return;
    char *folder = realpath(link, NULL);
    if (folder)
        list_take(folders, folder);
}

void projects_find(struct list *folders) {
    if (!file_exists(PATH_PROJECT_LINKS))
        return;
    int room = getgroups(0, NULL);
    if (room <= 0)
        return;
    AUTO_FREE gid_t *groups = allocated(calloc((size_t)room, sizeof *groups));
    int count = getgroups(room, groups);
    for (int i = 0; i < count; i++)
        add_project_of(groups[i], folders);
}
