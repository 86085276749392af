#include "admin/check/ways_to_root.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/config/conf.h"

#include <glob.h>

#define BLANKS " \t"

struct ways {
    struct list *words, *reasons;
    const char *file;
};

static void add_way(const struct ways *ways, const char *word) {
    list_add(ways->words, word);
    list_take(ways->reasons, text_format("a rule in %s", ways->file));
}

// "alice, %ops ALL = ..." and "User_Alias NAME = alice, bob". Other lines start with a word that is
// no account.
static void take_sudo_line(char *line, const struct ways *ways) {
    char *equals = strchr(line, '=');
    if (!equals || *line == '#' || text_starts(line, "Defaults"))
        return;
    *equals = '\0';
    for (char *at = text_starts(line, "User_Alias") ? equals + 1 : line; at;) {
        char *name = strsep(&at, ",");
        name += strspn(name, BLANKS);
        size_t length = strcspn(name, BLANKS);
        bool is_last = name[length + strspn(name + length, BLANKS)] != '\0';
        name[length] = '\0';
        add_way(ways, name);
        if (is_last)
            return;
    }
}

// "permit [OPTION...] IDENTITY [as TARGET] ...", where :NAME is a group.
static void take_doas_line(char *line, const struct ways *ways) {
    char *rest;
    char *word = text_starts(line, "permit") ? strtok_r(line, BLANKS, &rest) : NULL;
    for (bool in_braces = false; word && (word = strtok_r(NULL, BLANKS, &rest));) {
        AUTO_FREE char *fenced = text_format(" %s ", word);
        in_braces = in_braces || strchr(word, '{');
        if (!in_braces && !strstr(" nopass nolog persist keepenv setenv ", fenced)) {
            *word = (char)(*word == ':' ? '%' : *word);
            add_way(ways, word);
            return;
        }
        in_braces = in_braces && !strchr(word, '}');
    }
}

void ways_to_root(struct list *words, struct list *reasons) {
    static const char *const groups[] = {"sudo", "wheel",   "admin",  "docker",     "lxd",
                                         "disk", "libvirt", "shadow", "incus-admin"};
    glob_t files = {0};
    for (size_t i = 0; i < COUNT(groups); i++) {
        list_take(words, text_format("%%%s", groups[i]));
        list_take(reasons, text_format("the group %s", groups[i]));
    }
    glob("/etc/{sudoers,sudoers.d/*,doas.conf}", GLOB_BRACE, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const struct ways ways = {words, reasons, files.gl_pathv[i]};
        AUTO_FREE char *text = file_read(ways.file, CONF_MAX_FILE, NULL);
        for (char *rest = text; rest;) {
            char *line = strsep(&rest, "\n");
            (text_starts(ways.file, "/etc/sudoers") ? take_sudo_line : take_doas_line)(
                line + strspn(line, BLANKS), &ways);
        }
    }
    globfree(&files);
}
