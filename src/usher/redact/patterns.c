#include "usher/redact/patterns.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/base/words.h"
#include "usher/redact/escapes.h"

#include <sys/param.h>

#define BASE64_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
#define SPACES " \t\n"
#define SHORTEST_KEY_LINE 20

// Whatever can be escaped shares one bucket.
static unsigned char bucket_of(unsigned char byte) {
    return escapes_spare(byte) ? byte : 0;
}

// What else the output may have in this byte's place: the start of an escape, the + that is a space
// in a form, or the CR that a terminal puts before a line's end.
static const char *stand_ins(unsigned char byte) {
    if (escapes_spare(byte))
        return "";
    if (byte == ' ')
        return "\\%+";
    return byte == '\n' ? "\\%\r" : "\\%";
}

static void allow(bool bytes[UCHAR_MAX + 1], unsigned char byte) {
    bytes[byte] = true;
    for (const char *each = stand_ins(byte); *each; each++)
        bytes[(unsigned char)*each] = true;
}

static size_t hash_head(const unsigned char *text) {
    uint32_t head;
    memcpy(&head, text, sizeof head);
    return head * 2654435761U >> 16;
}

// Whether the output's spelling of `byte` can go on with `second`, after one of its stand-ins. JSON
// is full of \n and \", which should not each be looked into.
static bool can_follow(char stand_in, int second, unsigned char byte) {
    if (stand_in != '\\' || byte < ' ')
        return true;
    return second == 'u' || second == '\\' || second == byte;
}

static void note_beginning(struct patterns *patterns, const struct pattern *pattern) {
    unsigned char first = pattern->text[0];
    allow(patterns->openings[first], pattern->text[1]);
    if (pattern->is_base64)
        allow(patterns->openings[first], '\n');
    for (const char *each = stand_ins(first); *each; each++)
        for (int second = 0; second <= UCHAR_MAX; second++)
            patterns->openings[(unsigned char)*each][second] |= can_follow(*each, second, first);
    patterns->heads[hash_head(pattern->text)] = true;
}

static void add_pattern(struct patterns *patterns, const char *text, bool is_base64) {
    size_t size = strlen(text) + 1;
    struct pattern *pattern = allocated(malloc(sizeof *pattern + size));
    memcpy(pattern->text, text, size);
    unsigned char first = pattern->text[0];
    pattern->is_base64 = is_base64;
    pattern->next = patterns->buckets[bucket_of(first)];
    patterns->buckets[bucket_of(first)] = pattern;
    note_beginning(patterns, pattern);
    if (is_base64)
        return;
    pattern->next_plain = patterns->plain[first];
    patterns->plain[first] = pattern;
    patterns->longest = MAX(patterns->longest, size);
}

// The digits for the secret's bits from `first_bit` on, as far as they fill whole digits.
static char *encode(const char *secret, size_t first_bit, const char *digits) {
    const unsigned char *bytes = (const unsigned char *)secret;
    size_t count = (strlen(secret) * 8 - first_bit) / 6;
    char *text = allocated(calloc(count + 1, 1));
    for (size_t i = 0; i < count; i++) {
        size_t bit = first_bit + i * 6;
        unsigned pair = (unsigned)bytes[bit / 8] << 8 | bytes[bit / 8 + 1];
        text[i] = digits[pair >> (10 - bit % 8) & 63];
    }
    return text;
}

// Depending on what comes before it, a secret shares 0, 2 or 4 bits with the digit ahead.
static void add_base64(struct patterns *patterns, const char *secret) {
    for (size_t shared = 0; shared < 6; shared += 2) {
        AUTO_FREE char *usual = encode(secret, shared, BASE64_DIGITS "+/");
        AUTO_FREE char *for_urls = encode(secret, shared, BASE64_DIGITS "-_");
        add_pattern(patterns, usual, true);
        if (!text_is(usual, for_urls))
            add_pattern(patterns, for_urls, true);
    }
}

// As a shell prints it without quotes: each run of blanks and line ends is one space.
static char *squeeze(const char *secret) {
    AUTO_FREE char *copy = text_copy(secret);
    AUTO_LIST struct list words = {0};
    char *rest;
    for (char *word = strtok_r(copy, SPACES, &rest); word; word = strtok_r(NULL, SPACES, &rest))
        list_add(&words, word);
    return words_join(&words, " ");
}

// As $(...) gives it, or a program that trims what it reads.
static char *trim(const char *secret) {
    const char *start = secret + strspn(secret, SPACES);
    size_t length = strlen(start);
    while (length > 0 && strchr(SPACES, start[length - 1]))
        length--;
    return allocated(strndup(start, length));
}

// grep, a diff or a line's number takes a key's lines apart.
static void add_key_lines(const char *secret, struct list *forms) {
    AUTO_FREE char *copy = text_copy(secret);
    for (char *rest = copy; rest;) {
        const char *line = strsep(&rest, "\r\n");
        size_t length = strspn(line, BASE64_DIGITS "+/=");
        if (length >= SHORTEST_KEY_LINE && line[length] == '\0')
            list_add(forms, line);
    }
}

static void add_reshaped(struct patterns *patterns, const char *secret) {
    AUTO_LIST struct list forms = {0};
    list_take(&forms, squeeze(secret));
    list_take(&forms, trim(secret));
    add_key_lines(secret, &forms);
    words_sort(&forms);
    for (size_t i = 0; i < forms.count; i++)
        if (strlen(forms.items[i]) >= PATTERNS_SHORTEST_SECRET && !text_is(forms.items[i], secret))
            add_pattern(patterns, forms.items[i], false);
}

struct patterns *patterns_make(const struct list *secrets) {
    struct patterns *patterns = NULL;
    for (size_t i = 0; i < secrets->count; i++) {
        if (strlen(secrets->items[i]) < PATTERNS_SHORTEST_SECRET)
            continue;
        if (!patterns)
            patterns = allocated(calloc(1, sizeof *patterns));
        add_pattern(patterns, secrets->items[i], false);
        add_base64(patterns, secrets->items[i]);
        add_reshaped(patterns, secrets->items[i]);
    }
    return patterns;
}

void patterns_free(struct patterns *patterns) {
    for (size_t i = 0; patterns && i < COUNT(patterns->buckets); i++) {
        while (patterns->buckets[i]) {
            struct pattern *first = patterns->buckets[i];
            patterns->buckets[i] = first->next;
            free(first);
        }
    }
    free(patterns);
}

// Bytes that can be no part of an escape must be those that a pattern begins with.
static bool is_ruled_out(const struct patterns *patterns, const unsigned char *at, size_t left) {
    if (left < sizeof(uint32_t) || patterns->heads[hash_head(at)])
        return false;
    for (size_t i = 0; i < sizeof(uint32_t); i++)
        if (!escapes_spare(at[i]))
            return false;
    return true;
}

const struct pattern *patterns_for(const struct patterns *patterns, const unsigned char *at,
                                   size_t left) {
    return is_ruled_out(patterns, at, left) ? NULL : patterns->buckets[bucket_of(*at)];
}
