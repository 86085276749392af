#include "admin/check/pam_stack.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/paths.h"
#include "lib/config/conf.h"
#include "lib/config/trust.h"

#define BLANKS " \t" // not CR: PAM takes that for part of a word

enum {
    MOST_FILES = 64 // so that files which include each other come to an end
};

struct reader {
    struct pam_stack *stack;
    struct findings *findings;
    int files;
};

// How a file was reached.
struct inclusion {
    const char *type;  // only lines of this type count; NULL for all
    const char *place; // of the line that includes it
    const char *root;  // of the line in usher's own file that leads to it
};

static void read_file(struct reader *reader, const char *file, const struct inclusion *how);

// Takes the next line from `rest`, without its comment. One that ends in a backslash goes on.
static char *take_line(char **rest, int *number) {
    char *line = text_copy("");
    for (bool goes_on = true; goes_on && *rest;) {
        char *part = strsep(rest, "\n");
        size_t length = strcspn(part, "#");
        bool has_comment = part[length] == '#';
        while (length > 0 && strchr(BLANKS, part[length - 1]))
            length--;
        goes_on = !has_comment && length > 0 && part[length - 1] == '\\';
        AUTO_FREE char *before = line;
        line = text_format("%s %.*s", before, (int)(length - goes_on), part);
        ++*number;
    }
    return line;
}

// What stands between [ and ] is one word.
static void split_words(const char *line, struct list *words) {
    for (line += strspn(line, BLANKS); *line; line += strspn(line, BLANKS)) {
        bool bracketed = *line == '[';
        line += bracketed;
        size_t length = strcspn(line, bracketed ? "]" : BLANKS);
        list_take(words, allocated(strndup(line, length)));
        line += length + (line[length] == ']');
    }
}

static bool is_type(const char *word) {
    static const char *const types[] = {"account", "session", "auth", "password"};
    for (size_t i = 0; i < COUNT(types); i++)
        if (strcasecmp(word, types[i]) == 0)
            return true;
    return false;
}

static void add_entry(struct pam_stack *stack, const char *type, const struct list *words,
                      const char *place, const char *included_by) {
    struct pam_entry *entry = allocated(calloc(1, sizeof *entry));
    entry->place = text_copy(place);
    entry->type = text_copy(type);
    entry->control = text_copy(words->items[1]);
    entry->module = text_copy(words->items[2]);
    list_add_all(&entry->options, words->items + 3);
    entry->included_by = included_by ? text_copy(included_by) : NULL;
    if (stack->last)
        stack->last->next = entry;
    else
        stack->first = entry;
    stack->last = entry;
}

static void include(struct reader *reader, const char *name, const struct inclusion *how) {
    AUTO_FREE char *file = text_format("%s%s", *name == '/' ? "" : "/etc/pam.d/", name);
    struct error error;
    bool exists;
    // Only Debian's PAM looks in /etc/pam.d. Others look in usher's private folder.
    if (*name != '/' && !file_exists("/etc/debian_version"))
        findings_note(reader->findings, "%s: PAM may not find '%s' for usher; write %s", how->place,
                      name, file);
    if (!trust_path(file, &exists, &error))
        findings_note(reader->findings, "%s includes %s: %s", how->place, file, error.message);
    read_file(reader, file, how);
}

static void take_words(struct reader *reader, const struct list *words, const char *place,
                       const struct inclusion *how) {
    struct inclusion next = {how->type, place, how->root ? how->root : place};
    const char *type = words->items[0] + (*words->items[0] == '-');
    if (strcasecmp(type, "@include") == 0 && words->count > 1) {
        include(reader, words->items[1], &next);
        return;
    }
    if (!is_type(type) || words->count < 3) {
        findings_note(reader->findings,
                      "%s: PAM cannot read this line, and may refuse everyone; write TYPE CONTROL "
                      "MODULE, with Unix line ends",
                      place);
        return;
    }
    if (how->type && strcasecmp(type, how->type) != 0)
        return;
    const char *control = words->items[1];
    next.type = type;
    if (strcasecmp(control, "include") == 0 || strcasecmp(control, "substack") == 0)
        include(reader, words->items[2], &next);
    else
        add_entry(reader->stack, type, words, place, how->root);
}

static void explain_unread(struct reader *reader, const char *file, const struct inclusion *how) {
    bool is_unused =
        how->type && strcasecmp(how->type, "account") != 0 && strcasecmp(how->type, "session") != 0;
    if (is_unused)
        return;
    reader->stack->whole = false;
    if (!how->place)
        findings_error(reader->findings, "cannot read %s: %m; chmod 644 it", file);
    else if (errno == EACCES)
        findings_note_unchecked(reader->findings, file);
    else
        findings_error(reader->findings,
                       "%s: cannot include %s: %m; correct the name, and use Unix line ends",
                       how->place, file);
}

static void read_file(struct reader *reader, const char *file, const struct inclusion *how) {
    if (++reader->files == MOST_FILES) {
        findings_error(reader->findings, "%s: PAM's files include each other; break the circle",
                       how->place);
        reader->stack->whole = false;
    }
    if (reader->files >= MOST_FILES)
        return;
    AUTO_FREE char *text = file_read(file, CONF_MAX_FILE, NULL);
    if (!text)
        explain_unread(reader, file, how);
    int number = 1;
    for (char *rest = text; rest && reader->files < MOST_FILES;) {
        AUTO_FREE char *place = text_format("%s:%d", file, number);
        AUTO_FREE char *line = take_line(&rest, &number);
        AUTO_LIST struct list words = {0};
        split_words(line, &words);
        if (words.count > 0)
            take_words(reader, &words, place, how);
    }
}

void pam_stack_read(struct pam_stack *stack, struct findings *findings) {
    struct reader reader = {.stack = stack, .findings = findings};
    *stack = (struct pam_stack){.whole = true};
    read_file(&reader, PATH_PAM_FILE, &(struct inclusion){0});
}

bool pam_entry_is(const struct pam_entry *entry, const char *type, const char *module) {
    if (type && strcasecmp(entry->type, type) != 0)
        return false;
    return !module || text_is(basename(entry->module), module);
}

const struct pam_entry *pam_stack_find(const struct pam_stack *stack, const char *type,
                                       const char *module) {
    for (const struct pam_entry *entry = stack->first; entry; entry = entry->next)
        if (pam_entry_is(entry, type, module))
            return entry;
    return NULL;
}

void pam_stack_clear(struct pam_stack *stack) {
    while (stack->first) {
        struct pam_entry *entry = stack->first;
        stack->first = entry->next;
        free(entry->place);
        free(entry->type);
        free(entry->control);
        free(entry->module);
        list_clear(&entry->options);
        free(entry->included_by);
        free(entry);
    }
    stack->last = NULL;
}
