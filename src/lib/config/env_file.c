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

// Each step below moves `at` on and writes to `out`, and gives what is wrong, or NULL.
struct reader {
    const char *at;
    char *out;
};

static void skip_blanks(struct reader *reader) {
    reader->at += strspn(reader->at, BLANKS);
}

static const char *take_name(struct reader *reader) {
    if (strncasecmp(reader->at, "export", strlen("export")) == 0) {
        const char *after = reader->at + strlen("export");
        size_t gap = strspn(after, BLANKS);
        reader->at = gap > 0 && after[gap] != '=' ? after + gap : reader->at;
    }
    size_t length = name_variable_length(reader->at);
    reader->out = mempcpy(reader->out, reader->at, length);
    reader->at += length;
    skip_blanks(reader);
    if (length == 0 || *reader->at != '=')
        return "this is not NAME=VALUE; correct it, or quote a value that has several lines";
    *reader->out++ = *reader->at++;
    return NULL;
}

static const char *take_quoted(struct reader *reader) {
    static const char escapes[] = "nrt\"\\$";
    static const char meanings[] = "\n\r\t\"\\$";
    char quote = *reader->at++;
    for (; *reader->at != quote; reader->at++) {
        const char *at = reader->at;
        if (!*at)
            return "a quote is never closed; close it";
        const char *escape = quote == '"' && *at == '\\' && at[1] ? strchr(escapes, at[1]) : NULL;
        *reader->out++ = *(escape ? &meanings[escape - escapes] : at);
        reader->at += escape != NULL;
    }
    reader->at++;
    skip_blanks(reader);
    return strchr("#\n", *reader->at)
               ? NULL
               : "there is more after the closing quote; put the whole value in one pair";
}

// A # starts a comment only after a blank, since keys and URLs hold them.
static const char *take_bare(struct reader *reader) {
    static const char *const lookalikes[] = {"\u201c", "\u201d", "\u2018", "\u2019", "\u00a0"};
    const char *end = reader->at;
    for (size_t i = 0; i < COUNT(lookalikes); i++)
        if (text_starts(reader->at, lookalikes[i]))
            return "a curly quote or a no-break space; retype it as a plain one";
    while (!strchr("\n", *end) && !(*end == '#' && strchr(BLANKS, end[-1])))
        end++;
    while (end > reader->at && strchr(BLANKS, end[-1]))
        end--;
    reader->out = mempcpy(reader->out, reader->at, (size_t)(end - reader->at));
    reader->at = end;
    return NULL;
}

// The last line of a key that was wrapped and not quoted would become a name, and names are shown.
static bool is_end_of_base64(const char *line) {
    size_t length = strspn(line, UPPER LOWER "0123456789");
    size_t padding = strspn(line + length, "=");
    bool mixed = strcspn(line, UPPER) < length && strcspn(line, LOWER) < length;
    return strchr("\n", line[length + padding]) && (length + padding) % 4 == 0 &&
           (padding == 2 || (padding == 1 && mixed));
}

static const char *take_entry(struct reader *reader) {
    const char *start = reader->out;
    const char *fault =
        is_end_of_base64(reader->at)
            ? "this looks like the end of the value above; put all of that in quotes"
            : take_name(reader);
    if (fault)
        return fault;
    skip_blanks(reader);
    fault = *reader->at == '"' || *reader->at == '\'' ? take_quoted(reader) : take_bare(reader);
    *reader->out = '\0';
    return !fault && reader->out - start > ENV_FILE_MAX_ENTRY
               ? "the value is over 128 KiB; keep it in a file instead"
               : fault;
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
        reader.at += strspn(reader.at, BLANKS "\n");
        reader.at += text_starts(reader.at, BOM) ? strlen(BOM) : 0; // also where files were joined
        skip_blanks(&reader);
        const char *start = reader.at;
        if (strchr("#\n", *start))
            continue;
        reader.out = entry;
        fault = ++count > ENV_FILE_MAX_ENTRIES ? "over 1000 variables; keep fewer"
                                               : take_entry(&reader);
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
