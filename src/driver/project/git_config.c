#include "driver/project/git_config.h"

#include "driver/folder.h"
#include "driver/project/repositories.h"
#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/words.h"

#include <libgen.h>

static void add_setting(struct list *lines, const char *key, const char *value) {
    AUTO_FREE char *escaped = allocated(calloc(2 * strlen(value) + 1, 1));
    for (char *out = escaped; *value; value++) {
        if (strchr("\"\\\n", *value))
            *out++ = '\\';
        *out++ = (char)(*value == '\n' ? 'n' : *value);
    }
    list_take(lines, text_format("\t%s = \"%s\"", key, escaped));
}

// Any other source comes before this. With no identity at all, an agent would put one into the
// repository's own config, where it would name the others' commits too.
static void add_identity(const struct plan *plan, const struct facts *facts, struct list *lines) {
    const char *given = env_get(&plan->env, "EMAIL");
    AUTO_FREE char *local = text_format("%s@localhost", facts->user);
    list_add(lines, "[user]");
    add_setting(lines, "name", facts->user);
    add_setting(lines, "email", given ? given : local);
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

static char *compose(const struct plan *plan, const struct facts *facts) {
    AUTO_LIST struct list lines = {0};
    list_add(&lines, "# usher writes this file at each launch.");
    add_identity(plan, facts, &lines);
    list_add(&lines, "[include]");
    add_setting(&lines, "path", "/etc/gitconfig");
    add_trust(facts, &lines);
    list_add(&lines, "");
    return words_join(&lines, "\n");
}

void git_config_provide(struct plan *plan, const struct facts *facts) {
    AUTO_FREE char *text = compose(plan, facts);
    AUTO_FREE char *old = file_read(plan->git_config, strlen(text), NULL);
    AUTO_FREE char *path = text_copy(plan->git_config);
    struct error unused;
    if (old && text_is(old, text))
        return;
    if (folder_make(dirname(path), &unused) && file_replace(plan->git_config, text, 0600))
        return;
    // git would take a missing file for an empty one, and so lose the host's settings.
    if (access(plan->git_config, R_OK) != 0)
        env_unset(&plan->env, "GIT_CONFIG_SYSTEM");
}
