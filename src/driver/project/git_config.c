#include "driver/project/git_config.h"

#include "driver/folder.h"
#include "driver/project/repositories.h"
#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/file.h"
#include "lib/base/io.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/base/words.h"
#include "lib/protocol/report.h"

#include <fcntl.h>
#include <libgen.h>

#define INCLUDED "~" PATH_GIT_CONFIG_IN_HOME
#define INCLUDE_LINES "\n[include]\n\tpath = " INCLUDED "\n"
#define MAX_CONFIG (1024UL * 1024)

static void add_setting(struct list *lines, const char *key, const char *value) {
    AUTO_FREE char *escaped = allocated(calloc(2 * strlen(value) + 1, 1));
    for (char *out = escaped; *value; value++) {
        if (strchr("\"\\\n", *value))
            *out++ = '\\';
        *out++ = (char)(*value == '\n' ? 'n' : *value);
    }
    list_take(lines, text_format("\t%s = \"%s\"", key, escaped));
}

static void add_trust(const struct facts *facts, struct list *lines) {
    AUTO_LIST struct list paths = {0};
    list_add_all(&paths, facts->repositories.items);
    for (size_t i = 0; i < facts->projects.count; i++) {
        list_take(&paths, text_format("%s/*", facts->projects.items[i])); // for git 2.46 and later
        repositories_find(facts->projects.items[i], &paths);
    }
    words_sort(&paths);
    list_add(lines, "[safe]");
    for (size_t i = 0; i < paths.count; i++)
        add_setting(lines, "directory", paths.items[i]);
}

static char *compose(const struct facts *facts) {
    AUTO_LIST struct list lines = {0};
    list_add(&lines, "# usher writes this file at each launch.");
    add_trust(facts, &lines);
    list_add(&lines, "");
    return words_join(&lines, "\n");
}

static bool make_folder_of(const char *file) {
    AUTO_FREE char *copy = text_copy(file);
    struct error unused;
    return folder_make(dirname(copy), &unused);
}

static bool update(const char *file, const char *text) {
    AUTO_FREE char *old = file_read(file, strlen(text), NULL);
    if (old && text_is(old, text))
        return true;
    return make_folder_of(file) && file_replace(file, text, 0600);
}

// git reads this one as well as ~/.gitconfig, which people are more apt to replace.
static char *find_global_config(const struct facts *facts, const struct list *env) {
    const char *folder = env_get(env, "XDG_CONFIG_HOME");
    if (folder && *folder == '/')
        return text_format("%s/git/config", folder);
    return text_format("%s/.config/git/config", facts->home);
}

static void add_include(const char *file) {
    size_t size = 0;
    AUTO_FREE char *text = file_read(file, MAX_CONFIG, &size);
    if (text && strstr(text, INCLUDED))
        return;
    if (!text && (errno != ENOENT || !make_folder_of(file)))
        return;
    AUTO_CLOSE int fd = open(file, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || write_all(fd, INCLUDE_LINES, strlen(INCLUDE_LINES)))
        return;
    if (ftruncate(fd, (off_t)size) != 0) // git would refuse half a line
        report_notice("git's global config may be cut short; make room in the home, and check it");
}

void git_config_provide(const struct facts *facts, const struct list *env) {
    AUTO_FREE char *file = text_format("%s" PATH_GIT_CONFIG_IN_HOME, facts->home);
    if (facts->projects.count == 0) {
        unlink(file); // the trust ends with the grant, and git passes over a missing file
        return;
    }
    AUTO_FREE char *text = compose(facts);
    AUTO_FREE char *global = find_global_config(facts, env);
    if (update(file, text))
        add_include(global);
}
