#include "usher/redact/deltas.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "usher/redact/escapes.h"

#include <sys/param.h>

enum {
    LOOK_BACK = 32,      // enough for any key
    LONGEST_ESCAPE = 7,  // of one byte, as in \\u0001
    PATIENT_LINES = 16,  // the other events that may come between two pieces
    TELLING_LENGTH = 16, // this much of a secret is no chance
    MAX_HELD = 1024 * 1024,
    NO_KEY = -1,
    KEY_OF_JSON = 0, // its strings are pieces of JSON, so they are escaped twice
};

// The keys under which the harnesses, and the providers' APIs, stream text.
static const char *const keys[] = {
    [KEY_OF_JSON] = "\"partial_json\":", "\"text\":", "\"delta\":", "\"thinking\":", "\"content\":",
};

static void make_room(struct deltas *it, size_t size) {
    if (size <= it->room)
        return;
    it->room = size * 2;
    it->text = allocated(realloc(it->text, it->room));
}

static void hold_piece(struct deltas *it, size_t end) {
    if (!it->pieces)
        it->pieces = allocated(calloc(DELTAS_MAX_PIECES, sizeof *it->pieces));
    it->pieces[it->piece_count++] = (struct span){it->string_start, end};
    it->line_has_piece = true;
}

// Leaves one mask for all of them, so that the strings join up as the whole text would be shown.
static void mask_pieces(struct deltas *it) {
    make_room(it, it->size + strlen(REDACT_MASK));
    for (size_t i = it->piece_count; i-- > 0;) {
        const struct span piece = it->pieces[i];
        size_t mask = i == 0 ? strlen(REDACT_MASK) : 0;
        size_t removed = piece.end - piece.start;
        memmove(it->text + piece.start + mask, it->text + piece.end, it->size - piece.end);
        memcpy(it->text + piece.start, REDACT_MASK, mask);
        it->size = it->size + mask - removed;
        it->scanned = it->scanned + mask - removed;
    }
    it->string_start = it->scanned;
    it->piece_count = 0;
    it->longest_held = 0;
}

// For pieces that cannot wait any longer to learn what they are.
static void settle_pieces(struct deltas *it) {
    if (it->longest_held >= TELLING_LENGTH)
        mask_pieces(it);
    it->piece_count = 0;
    it->longest_held = 0;
}

// False if the secret does not go on with this byte.
static bool grow(struct prefix *prefix, unsigned char byte) {
    if (prefix->key == KEY_OF_JSON && !prefix->in_escape && byte == '\\') {
        prefix->in_escape = true;
        return true;
    }
    if (prefix->in_escape && byte == 'n')
        byte = '\n';
    else if (prefix->in_escape && byte == 't')
        byte = '\t';
    prefix->in_escape = false;
    return prefix->pattern->text[prefix->length++] == byte && byte != '\0';
}

static void keep(struct prefixes *prefixes, struct prefix prefix) {
    if (prefixes->count < DELTAS_MAX_PREFIXES)
        prefixes->items[prefixes->count++] = prefix;
}

// True if the byte ends a secret that began in an earlier string.
static bool take_byte(struct deltas *it, const struct patterns *patterns, unsigned char byte) {
    struct prefixes *growing = &it->growing;
    size_t count = growing->count;
    bool ends_secret = false;
    growing->count = 0;
    for (size_t i = 0; i < count; i++) {
        struct prefix prefix = growing->items[i];
        if (!grow(&prefix, byte))
            continue;
        if (prefix.pattern->text[prefix.length] != '\0')
            keep(growing, prefix);
        else if (prefix.is_joined)
            ends_secret = true;
    }
    for (const struct pattern *each = patterns->plain[byte]; each; each = each->next_plain)
        keep(growing, (struct prefix){.pattern = each, .length = 1, .key = it->key});
    return ends_secret;
}

// `given` is from escapes_next.
static bool take_character(struct deltas *it, const struct patterns *patterns, int given) {
    static const unsigned leads[] = {[1] = 0xc0, 0xe0, 0xf0};
    if (given < ESCAPES_CHARACTER)
        return take_byte(it, patterns, (unsigned char)MAX(given, 0));
    unsigned code = (unsigned)(given - ESCAPES_CHARACTER);
    unsigned following = 1U + (code >= 0x800) + (code >= 0x10000);
    bool ends_secret =
        take_byte(it, patterns, (unsigned char)(leads[following] | code >> 6 * following));
    while (following-- > 0)
        ends_secret = take_byte(it, patterns, 0x80 | (code >> 6 * following & 0x3f));
    return ends_secret;
}

// The most of a secret that this string has added to, or 0.
static size_t longest_joined(const struct deltas *it) {
    size_t longest = 0;
    for (size_t i = 0; i < it->growing.count; i++)
        if (it->growing.items[i].is_joined)
            longest = MAX(longest, it->growing.items[i].length);
    return longest;
}

// A prefix goes on waiting after it has grown, since some harnesses send each piece twice.
static void begin_string(struct deltas *it, int key) {
    for (size_t i = 0; i < it->waiting.count; i++) {
        struct prefix prefix = it->waiting.items[i];
        prefix.is_joined = true;
        if (prefix.key == key)
            keep(&it->growing, prefix);
    }
    it->in_string = true;
    it->key = key;
    it->string_start = it->scanned;
}

static void add_waiting(struct deltas *it, struct prefix prefix) {
    struct prefixes *waiting = &it->waiting;
    prefix.line = it->line;
    for (struct prefix *old = waiting->items; old < waiting->items + waiting->count; old++) {
        if (old->pattern == prefix.pattern && old->length == prefix.length &&
            old->key == prefix.key) {
            *old = prefix;
            return;
        }
    }
    if (waiting->count == DELTAS_MAX_PREFIXES) // the oldest gives way
        memmove(waiting->items, waiting->items + 1, --waiting->count * sizeof prefix);
    keep(waiting, prefix);
}

static void end_string(struct deltas *it) {
    size_t joined = longest_joined(it);
    bool is_empty = it->scanned == it->string_start;
    if (joined > 0 && !is_empty) {
        hold_piece(it, it->scanned);
        it->longest_held = MAX(it->longest_held, joined);
    }
    if (it->piece_count == DELTAS_MAX_PIECES)
        settle_pieces(it);
    for (size_t i = 0; !is_empty && i < it->growing.count; i++)
        add_waiting(it, it->growing.items[i]);
    it->growing.count = 0;
    it->in_string = false;
}

// Whether a backslash, which is not itself escaped, comes before `at`.
static bool is_escaped(const char *start, const char *at) {
    const char *first = at;
    while (first > start && first[-1] == '\\')
        first--;
    return (at - first) % 2 == 1;
}

// Where the string ends, or else the input.
static const char *find_end(const char *start, const char *end) {
    const char *quote = memchr(start, '"', (size_t)(end - start));
    while (quote && is_escaped(start, quote))
        quote = memchr(quote + 1, '"', (size_t)(end - quote - 1));
    if (quote)
        end = quote;
    const char *line_end = memchr(start, '\n', (size_t)(end - start));
    return line_end ? line_end : end;
}

// A secret that the string's end cuts off cannot begin long before that end.
static void skip_middle(struct deltas *it, const struct patterns *patterns) {
    const char *start = it->text + it->scanned;
    const char *end = find_end(start, it->text + it->size);
    size_t reach = patterns->longest * LONGEST_ESCAPE;
    if ((size_t)(end - start) <= reach)
        return;
    const char *resume = end - reach;
    if (is_escaped(start, resume))
        resume--;
    it->scanned = (size_t)(resume - it->text);
    it->growing.count = 0;
}

// False if it needs more input.
static bool read_string(struct deltas *it, const struct patterns *patterns) {
    for (bool has_skipped = false; it->scanned < it->size;) {
        if (!has_skipped && longest_joined(it) == 0) {
            skip_middle(it, patterns);
            has_skipped = true;
        }
        const unsigned char *text = (const unsigned char *)it->text;
        struct escaped rest = {text + it->scanned, text + it->size, ESCAPING_JSON};
        if (*rest.at == '"' || *rest.at == '\n') {
            end_string(it);
            return true;
        }
        int given = *rest.at == '\\' ? escapes_next(&rest) : *rest.at++;
        if (given == ESCAPES_CUT_SHORT)
            return false;
        it->scanned = (size_t)(rest.at - text);
        if (it->growing.count == 0 && given >= 0 && given <= UCHAR_MAX && !patterns->plain[given])
            continue; // as for most bytes
        if (take_character(it, patterns, given)) {
            hold_piece(it, it->scanned);
            mask_pieces(it);
        }
    }
    return false;
}

// The key whose string the quote at this offset would open.
static int key_before(const struct deltas *it, size_t end) {
    if (end > 0 && it->text[end - 1] == ' ')
        end--;
    if (end == 0 || it->text[end - 1] != ':')
        return NO_KEY;
    for (int key = 0; key < (int)COUNT(keys); key++) {
        size_t length = strlen(keys[key]);
        if (length <= end && memcmp(it->text + end - length, keys[key], length) == 0)
            return key;
    }
    return NO_KEY;
}

// A harness may now be waiting for an answer to this line, so it cannot be held.
static void end_line(struct deltas *it) {
    if (!it->line_has_piece)
        settle_pieces(it);
    it->line_has_piece = false;
    it->line++;
    size_t count = it->waiting.count;
    it->waiting.count = 0;
    for (size_t i = 0; i < count; i++)
        if (it->line - it->waiting.items[i].line <= PATIENT_LINES)
            keep(&it->waiting, it->waiting.items[i]);
}

// Lines matter only while a secret may be under way.
static size_t find_mark(const struct deltas *it) {
    const char *from = it->text + it->scanned;
    size_t left = it->size - it->scanned;
    const char *mark = memchr(from, '"', left);
    size_t before = mark ? (size_t)(mark - from) : left;
    const char *line_end = it->waiting.count > 0 ? memchr(from, '\n', before) : NULL;
    if (line_end)
        mark = line_end;
    return mark ? (size_t)(mark - it->text) : it->size;
}

// False if it needs more input.
static bool find_string(struct deltas *it) {
    while (!it->in_string) {
        size_t at = find_mark(it);
        it->scanned = MIN(at + 1, it->size);
        if (at == it->size)
            return false;
        int key = key_before(it, at);
        if (it->text[at] == '\n')
            end_line(it);
        else if (key != NO_KEY)
            begin_string(it, key);
    }
    return true;
}

static void forget_old_text(struct deltas *it) {
    if (it->done <= LOOK_BACK)
        return;
    size_t old = it->done - LOOK_BACK;
    it->size -= old;
    it->done -= old;
    it->scanned -= old;
    it->string_start -= MIN(old, it->string_start);
    for (size_t i = 0; i < it->piece_count; i++) {
        it->pieces[i].start -= old;
        it->pieces[i].end -= old;
    }
    memmove(it->text, it->text + old, it->size);
}

void deltas_add(struct deltas *deltas, const struct patterns *patterns, const char *bytes,
                size_t size) {
    if (size == 0)
        return;
    forget_old_text(deltas);
    make_room(deltas, deltas->size + size);
    memcpy(deltas->text + deltas->size, bytes, size);
    deltas->size += size;
    while (find_string(deltas) && read_string(deltas, patterns))
        continue;
}

size_t deltas_take(struct deltas *deltas, bool is_end, const char **bytes) {
    bool may_go_on = deltas->in_string && longest_joined(deltas) > 0;
    if (is_end || (deltas->size - deltas->done > MAX_HELD && !deltas->in_string))
        settle_pieces(deltas);
    size_t end = deltas->size;
    if (!is_end && may_go_on)
        end = deltas->string_start;
    if (deltas->piece_count > 0)
        end = deltas->pieces[0].start;
    size_t count = end - deltas->done;
    *bytes = deltas->text ? deltas->text + deltas->done : "";
    deltas->done = end;
    return count;
}

void deltas_clear(struct deltas *deltas) {
    free(deltas->text);
    free(deltas->pieces);
    *deltas = (struct deltas){0};
}
