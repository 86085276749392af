#include "lib/config/conf.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>

#define BLANKS " \t"
#define SEPARATORS " \t,"

static char *trim(char *text) {
    text += strspn(text, BLANKS);
    for (char *end = text + strlen(text); end > text && strchr(BLANKS, end[-1]);)
        *--end = '\0';
    return text;
}

static void cut_comment(char *text) {
    bool quoted = false;
    for (char *at = text; *at; at++) {
        if (text_starts(at, "\\\""))
            at++;
        else if (*at == '"')
            quoted = !quoted;
        else if (!quoted && strchr(BLANKS, at[0]) && at[1] == '#')
            at[1] = '\0';
    }
}

// What a word processor or another format's habit leaves, and would silently become part of a name.
static const char *find_lookalike(const char *at, bool starts_word) {
    if (text_starts(at, "\u201c") || text_starts(at, "\u201d") || (starts_word && *at == '\''))
        return "curly or single quotes; use straight double quotes (\")";
    if (text_starts(at, "\u00a0") || text_starts(at, "\u200b") || text_starts(at, "\ufeff"))
        return "a no-break or invisible space; retype it as a plain space";
    if (starts_word && strchr(";#", *at))
        return "a word starts with ; or #; quote it, or start a comment with a space and #";
    return NULL;
}

// Copies `text` to `value` without its quotes, and splits it into `words`.
static bool unquote(const char *text, char *value, struct list *words, struct error *error) {
    const char *word = NULL;
    bool quoted = false;
    for (const char *at = text; *at || word; at += *at != '\0') {
        const char *lookalike = quoted ? NULL : find_lookalike(at, !word);
        bool separates = !quoted && strchr(SEPARATORS, *at);
        if (lookalike || (quoted && !*at))
            return conf_refuse(error, "%s", lookalike ? lookalike : "a quote is open; close it");
        if (separates && word)
            list_take(words, text_format("%.*s", (int)(value - word), word));
        if (*at == '"' && (quoted ? !strchr(SEPARATORS, at[1]) : word && !strchr("=%", at[-1])))
            return conf_refuse(error, "a quote inside a word; write \\\" to keep it");
        word = separates ? NULL : word ? word : value;
        if (*at == '"')
            quoted = !quoted;
        else
            *value++ = *(at += text_starts(at, "\\\""));
    }
    *value = '\0';
    return true;
}

static bool parse_line(char *text, struct conf_line *line, conf_handler *handle, void *context,
                       struct error *error) {
    char value[CONF_MAX_LINE + 2];
    cut_comment(text);
    text = trim(text);
    if (!*text || strchr("#;", *text))
        return true;
    line->is_header = *text == '[';
    if (line->is_header) {
        char *last = text + strlen(text) - 1;
        if (*last != ']')
            return conf_refuse(error, "this header does not end with ]; add it");
        *last = ' ';
        text += 1 + strspn(text + 1, BLANKS);
    }
    char *split = strpbrk(text, line->is_header ? BLANKS : "=");
    if (!split)
        return conf_refuse(error, "this is not a setting; write key = value, or # for a comment");
    *split = '\0';
    for (char *at = text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    line->key = trim(text);
    line->value = value;
    bool taken = unquote(line->key, value, &line->words, error); // only to name a lookalike
    list_clear(&line->words);
    taken = taken && unquote(trim(split + 1), value, &line->words, error) &&
            handle(context, line, error);
    list_clear(&line->words);
    line->value = NULL;
    return taken;
}

static bool check_bytes(const char *text, size_t size, struct error *error) {
    if (size > CONF_MAX_LINE)
        return conf_refuse(error, "the line is over 4096 bytes; repeat the key on several lines");
    for (size_t i = 0; i < size; i++)
        if (iscntrl((unsigned char)text[i]) && text[i] != '\t')
            return conf_refuse(error, "%s; save the file as UTF-8 text with LF or CRLF line ends",
                               text[i] ? "a control character or a lone CR" : "UTF-16 or binary");
    return true;
}

bool conf_parse(const char *file, const char *text, size_t size, conf_handler *handle,
                void *context, struct error *error) {
    struct conf_line line = {.file = file, .number = 1};
    struct error cause;
    if (size > CONF_MAX_FILE)
        return conf_refuse(error, "%s is over 1 MiB; split it into several files", file);
    for (size_t at = size >= 3 && memcmp(text, "\ufeff", 3) == 0 ? 3 : 0; at < size;
         line.number++) {
        const char *newline = memchr(text + at, '\n', size - at);
        size_t span = newline ? (size_t)(newline - text) - at : size - at;
        size_t length = span - (span > 0 && text[at + span - 1] == '\r');
        AUTO_FREE char *copy = allocated(strndup(text + at, length));
        if (!check_bytes(text + at, length, &cause) ||
            !parse_line(copy, &line, handle, context, &cause))
            return conf_refuse(error, "%s:%d: %s", file, line.number, cause.message);
        at += span + 1;
    }
    return true;
}

bool conf_read(const char *file, conf_handler *handle, void *context, struct error *error) {
    // O_NONBLOCK, or a FIFO in the file's place would hang the open.
    AUTO_CLOSE int fd = open(file, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return conf_refuse(error, "cannot read %s: %m; restore it, with mode 0644", file);
    size_t size = status.st_size > CONF_MAX_FILE ? CONF_MAX_FILE + 1 : (size_t)status.st_size;
    AUTO_FREE char *text = allocated(malloc(size + 1));
    if (!S_ISREG(status.st_mode) || read(fd, text, size) != (ssize_t)size)
        return conf_refuse(error, "cannot read %s whole; make it a regular file", file);
    return conf_parse(file, text, size, handle, context, error);
}

bool conf_take_once(char **slot, const struct conf_line *line, struct error *error) {
    if (*slot)
        return conf_refuse(error, "%s is set twice; keep one", line->key);
    *slot = text_copy(line->value);
    return true;
}

bool conf_take_words(struct list *list, const struct conf_line *line, bool valid(const char *),
                     const char *what, struct error *error) {
    for (size_t i = 0; i < line->words.count; i++)
        if (!valid(line->words.items[i]))
            return conf_refuse(error, "'%s' does not belong in %s; give %s", line->words.items[i],
                               line->key, what);
    list_add_all(list, line->words.items);
    return true;
}
