#include "lib/config/env_file.h"

#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/file.h"
#include "lib/base/name.h"
#include "lib/base/text.h"

#define BLANKS " \t"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define BOM "\ufeff"
#define NO_BREAK_SPACE "\u00a0"

// Each take_ function moves `at` on and writes to `out`, and gives what is wrong, or NULL.
struct reader {
    const char *at;
    char *out;
};

static bool is_blank(char letter) {
    return letter == ' ' || letter == '\t';
}

static bool is_line_end(const char *at) {
    return *at == '\n' || *at == '\0';
}

// Whether the rest of the line is blanks and a comment at most.
static bool has_no_more(const char *at) {
    at += strspn(at, BLANKS);
    return is_line_end(at) || *at == '#';
}

static void skip_blanks(struct reader *reader) {
    reader->at += strspn(reader->at, BLANKS);
}

static void copy_up_to(struct reader *reader, const char *end) {
    reader->out = mempcpy(reader->out, reader->at, (size_t)(end - reader->at));
    reader->at = end;
}

// In "export = 1" it is the variable's name.
static void skip_export(struct reader *reader) {
    if (strncasecmp(reader->at, "export", strlen("export")) != 0)
        return;
    const char *after = reader->at + strlen("export");
    const char *next = after + strspn(after, BLANKS);
    if (next > after && *next != '=')
        reader->at = next;
}

static const char *take_name(struct reader *reader) {
    skip_export(reader);
    size_t length = name_variable_length(reader->at);
    copy_up_to(reader, reader->at + length);
    skip_blanks(reader);
    if (length == 0 || *reader->at != '=')
        return "this is not NAME=VALUE; correct it, or quote a value that has several lines";
    copy_up_to(reader, reader->at + 1);
    return NULL;
}

// What the escape at `at` stands for, or NUL if there is none.
static char unescape(const char *at) {
    static const char escapes[] = "nrt\"\\$";
    static const char meanings[] = "\n\r\t\"\\$";
    if (*at != '\\')
        return '\0';
    return meanings[strchrnul(escapes, at[1]) - escapes];
}

static const char *take_quoted(struct reader *reader) {
    char quote = *reader->at++;
    while (*reader->at != quote) {
        if (!*reader->at)
            return "a quote is never closed; close it";
        if (quote == '"' && unescape(reader->at)) {
            *reader->out++ = unescape(reader->at);
            reader->at += 2;
        } else {
            *reader->out++ = *reader->at++;
        }
    }
    if (!has_no_more(++reader->at))
        return "there is more after the closing quote; put the whole value in one pair";
    return NULL;
}

// As in dotenv, backticks are quotes only where a pair holds the whole value, and one that follows
// a backslash may be inside it. Gives the closing one, or NULL.
static const char *find_closing_backtick(const char *value) {
    const char *closing = NULL;
    if (*value != '`')
        return NULL;
    for (const char *at = strchr(value + 1, '`'); at; at = strchr(at + 1, '`')) {
        if (has_no_more(at + 1))
            closing = at;
        if (at[-1] != '\\')
            break;
    }
    return closing;
}

// A key that was copied from a web page often has a no-break space after it.
static const char *trim_end(const char *start, const char *end) {
    const ptrdiff_t wide = sizeof NO_BREAK_SPACE - 1;
    for (;;) {
        if (end > start && is_blank(end[-1]))
            end--;
        else if (end - start >= wide && text_starts(end - wide, NO_BREAK_SPACE))
            end -= wide;
        else
            return end;
    }
}

// A # starts a comment only after a blank, since keys and URLs hold them.
static const char *take_bare(struct reader *reader) {
    static const char *const lookalikes[] = {"\u201c", "\u201d", "\u2018", "\u2019",
                                             NO_BREAK_SPACE};
    for (size_t i = 0; i < COUNT(lookalikes); i++)
        if (text_starts(reader->at, lookalikes[i]))
            return "a curly quote or a no-break space; retype it as a plain one";
    const char *end = reader->at;
    while (!is_line_end(end) && !(*end == '#' && is_blank(end[-1])))
        end++;
    copy_up_to(reader, trim_end(reader->at, end));
    return NULL;
}

static const char *take_value(struct reader *reader) {
    skip_blanks(reader);
    if (*reader->at == '"' || *reader->at == '\'')
        return take_quoted(reader);
    const char *backtick = find_closing_backtick(reader->at);
    if (!backtick)
        return take_bare(reader);
    reader->at++;
    copy_up_to(reader, backtick);
    return NULL;
}

// The last line of a key that was wrapped and not quoted would become a name, and names are shown.
static bool is_end_of_base64(const char *line) {
    size_t length = strspn(line, UPPER LOWER "0123456789");
    size_t padding = strspn(line + length, "=");
    if (!is_line_end(line + length + padding) || (length + padding) % 4 != 0)
        return false;
    bool has_both_cases = strcspn(line, UPPER) < length && strcspn(line, LOWER) < length;
    return padding == 2 || (padding == 1 && has_both_cases);
}

static const char *take_entry(struct reader *reader) {
    const char *start = reader->out;
    if (is_end_of_base64(reader->at))
        return "this looks like the end of the value above; put all of that in quotes";
    const char *fault = take_name(reader);
    if (!fault)
        fault = take_value(reader);
    if (fault)
        return fault;
    *reader->out = '\0';
    if (reader->out - start > ENV_FILE_MAX_ENTRY)
        return "the value is over 128 KiB; keep it in a file instead";
    return NULL;
}

// A BOM can start any line, where files were joined.
static void skip_to_text(struct reader *reader) {
    reader->at += strspn(reader->at, BLANKS "\n");
    if (text_starts(reader->at, BOM))
        reader->at += strlen(BOM);
    skip_blanks(reader);
}

// Copies `text` with LF for each CRLF. On a fault, `plain` ends where it is.
static const char *make_plain(const char *text, size_t size, char *plain) {
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '\0')
            return "UTF-16 or binary; save the file as UTF-8 text";
        if (text[i] == '\r' && i + 1 < size && text[i + 1] != '\n')
            return "a lone CR; save the file with LF or CRLF line ends";
        if (text[i] != '\r')
            *plain++ = text[i];
    }
    return NULL;
}

static bool refuse(const char *file, const char *text, const char *at, const char *fault,
                   struct error *error) {
    int line = 1;
    for (; text < at; text++)
        line += *text == '\n';
    return error_set(error, ERROR_BAD_ENV_FILE, "%s:%d: %s", file, line, fault);
}

static bool too_large(const char *file, struct error *error) {
    return error_set(error, ERROR_BAD_ENV_FILE, "%s is over 1 MiB; make it smaller", file);
}

bool env_file_parse(const char *file, const char *text, size_t size, struct list *entries,
                    struct error *error) {
    if (size > ENV_FILE_MAX_SIZE)
        return too_large(file, error);
    AUTO_FREE char *plain = allocated(calloc(size + 1, 1));
    AUTO_FREE char *entry = allocated(malloc(size + 1));
    const char *fault = make_plain(text, size, plain);
    if (fault)
        return refuse(file, plain, plain + strlen(plain), fault, error);
    struct reader reader = {.at = plain};
    for (int count = 0; *reader.at; reader.at = strchrnul(reader.at, '\n')) {
        skip_to_text(&reader);
        const char *start = reader.at;
        if (has_no_more(start))
            continue;
        if (++count > ENV_FILE_MAX_ENTRIES)
            return refuse(file, plain, start, "over 1000 variables; keep fewer", error);
        reader.out = entry;
        fault = take_entry(&reader);
        if (fault)
            return refuse(file, plain, start, fault, error);
        env_put(entries, entry);
    }
    return true;
}

bool env_file_read(const char *file, int fd, struct list *entries, struct error *error) {
    size_t size;
    AUTO_FREE char *text = fd < 0 ? NULL : file_read_fd(fd, ENV_FILE_MAX_SIZE, &size);
    if (!text && errno == EFBIG)
        return too_large(file, error);
    if (!text)
        return error_set(error, ERROR_BAD_ENV_FILE, "cannot read %s: %m; check its path and mode",
                         file);
    return env_file_parse(file, text, size, entries, error);
}
