#include "driver/project/repositories.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/prefixes.h"
#include "lib/base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>

enum {
    MAX_FOLDERS = 200, // for each project, the upper ones first
    MAX_NAMES = 1000,  // read in each folder
};

// S_IFDIR and so on, or 0 if there is nothing. A link is not followed.
static mode_t type_of(const char *folder, const char *name) {
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    struct stat status;
    return lstat(path, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

static bool is_git_folder(const char *folder) {
    return type_of(folder, "HEAD") == S_IFREG && type_of(folder, "objects") == S_IFDIR;
}

// The real path that one of git's files names after `prefix`, or NULL. It may be a relative one.
static char *read_pointer(const char *folder, const char *name, const char *prefix) {
    AUTO_FREE char *file = text_format("%s/%s", folder, name);
    AUTO_FREE char *text = file_read(file, PATH_MAX, NULL);
    if (!text || !text_starts(text, prefix))
        return NULL;
    char *named = text + strlen(prefix);
    named[strcspn(named, "\r\n")] = '\0';
    AUTO_FREE char *path = *named == '/' ? text_copy(named) : text_format("%s/%s", folder, named);
    return realpath(path, NULL);
}

static void add_worktrees(const char *project, const char *git_folder, struct list *paths) {
    AUTO_FREE char *holder = text_format("%s/worktrees", git_folder);
    AUTO_LIST struct list names = {0};
    file_list(AT_FDCWD, holder, &names);
    for (size_t i = 0; i < names.count && i < MAX_FOLDERS; i++) {
        AUTO_FREE char *own_part = text_format("%s/%s", holder, names.items[i]);
        AUTO_FREE char *dot_git = read_pointer(own_part, "gitdir", "");
        if (!dot_git || !file_is_within(dot_git, project))
            continue;
        list_add(paths, own_part);
        list_add(paths, dot_git);
        list_add(paths, dirname(dot_git));
    }
}

// git before 2.46 compares the text that `git clone` was given, such as "." or a final slash.
static void add_spellings(const char *folder, const char *ending, struct list *paths) {
    static const char *const forms[] = {"", "/", "/.", "/./"};
    for (size_t i = 0; i < COUNT(forms); i++)
        list_take(paths, text_format("%s%s%s", folder, forms[i], ending));
}

static void add_repository(const char *project, const char *top, struct list *paths) {
    AUTO_FREE char *dot_git = text_format("%s/.git", top);
    list_add(paths, top);
    add_spellings(top, "/.git", paths);
    add_worktrees(project, dot_git, paths);
}

static bool may_hold_repositories(const struct dirent *entry) {
    if (entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN)
        return false;
    return *entry->d_name != '.' && !text_is(entry->d_name, "node_modules");
}

static void queue_folders_in(const char *folder, struct list *queue) {
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (int count = 0; count < MAX_NAMES && queue->count < MAX_FOLDERS; count++) {
        const struct dirent *entry = readdir(listing);
        if (!entry)
            break;
        if (may_hold_repositories(entry) && type_of(folder, entry->d_name) == S_IFDIR)
            list_take(queue, text_format("%s/%s", folder, entry->d_name));
    }
    closedir(listing);
}

void repositories_find(const char *project, struct list *paths) {
    AUTO_LIST struct list queue = {0};
    list_add(&queue, project);
    for (size_t i = 0; i < queue.count; i++) {
        const char *folder = queue.items[i];
        // The top counts in any case, so that a run which is under way may use a later `git init`.
        if (i == 0 || type_of(folder, ".git") != 0)
            add_repository(project, folder, paths);
        if (is_git_folder(folder)) {
            add_spellings(folder, "", paths);
            add_worktrees(project, folder, paths);
        } else if (queue.count < MAX_FOLDERS) {
            queue_folders_in(folder, &queue);
        }
    }
}

void repositories_around(const char *project, const char *folder, struct list *paths) {
    for (size_t length = 0; prefixes_next(folder, &length);) {
        AUTO_FREE char *above = allocated(strndup(folder, length));
        if (length > strlen(project) && file_is_within(above, project) &&
            type_of(above, ".git") != 0)
            list_add(paths, above);
    }
}

// A confined run can rewrite its own .git file. It cannot make another repository point back to it.
static char *git_folder_of_worktree(const char *top) {
    AUTO_FREE char *dot_git = text_format("%s/.git", top);
    AUTO_FREE char *own_part = read_pointer(top, ".git", "gitdir: ");
    AUTO_FREE char *back = own_part ? read_pointer(own_part, "gitdir", "") : NULL;
    if (!back || !text_is(back, dot_git))
        return NULL;
    char *holder = dirname(own_part);
    if (!text_is(strrchr(holder, '/'), "/worktrees"))
        return NULL;
    const char *git_folder = dirname(holder);
    return is_git_folder(git_folder) ? text_copy(git_folder) : NULL;
}

// A submodule's own part is in the .git of the repository around it, so the search goes on there.
static char *git_folder_at(const char *top) {
    AUTO_FREE char *dot_git = text_format("%s/.git", top);
    mode_t type = type_of(top, ".git");
    if (type == S_IFDIR && is_git_folder(dot_git))
        return text_copy(dot_git);
    return type == S_IFREG ? git_folder_of_worktree(top) : NULL;
}

char *repositories_git_folder(const char *cwd, const char *home) {
    AUTO_FREE char *real_home = realpath(home, NULL);
    AUTO_FREE char *path = text_copy(cwd);
    const char *avoided = real_home ? real_home : "/";
    for (char *top = path; *top == '/' && !file_is_within(avoided, top); top = dirname(top)) {
        AUTO_FREE char *found = git_folder_at(top);
        if (found && (file_is_within(found, cwd) || file_is_within(avoided, found)))
            return NULL;
        if (found)
            return text_copy(found);
    }
    return NULL;
}
