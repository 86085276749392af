// --redact's core. The encoders here share no code with the product's decoder.
#include "unit/dice.h"
#include "unit/unit.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "usher/redact/redactor.h"

#include <ctype.h>
#include <sys/param.h>

enum {
    STREAMS = 1500,
    CUTTINGS = 4,
};

// A string that is written like a file.
struct text {
    char *bytes;
    size_t size;
    FILE *out;
};

static FILE *text_open(struct text *text) {
    text->out = allocated(open_memstream(&text->bytes, &text->size));
    return text->out;
}

static char *text_close(struct text *text) {
    assert_int_equal(fclose(text->out), 0);
    return text->bytes;
}

// Gives what has come out once `stream` has gone in, in pieces of at most `longest` bytes.
static char *redact(const struct patterns *patterns, const char *stream, size_t longest,
                    bool ends) {
    struct redactor redactor = {.patterns = patterns};
    struct text text;
    FILE *out = text_open(&text);
    for (size_t left = strlen(stream); left > 0;) {
        size_t size = longest == SIZE_MAX ? left : 1 + roll(MIN(longest, left));
        redactor_add(&redactor, stream, size);
        fwrite(redactor.output, 1, redactor.output_size, out);
        stream += size;
        left -= size;
    }
    if (ends) {
        redactor_finish(&redactor);
        fwrite(redactor.output, 1, redactor.output_size, out);
    }
    redactor_clear(&redactor);
    return text_close(&text);
}

static void assert_redacts(char **secrets, const char *stream, bool ends, const char *expected) {
    AUTO_LIST struct list list = {0};
    list_add_all(&list, secrets);
    struct patterns *patterns = patterns_make(&list);
    AUTO_FREE char *whole = redact(patterns, stream, SIZE_MAX, ends);
    AUTO_FREE char *bytewise = redact(patterns, stream, 1, ends);
    patterns_free(patterns);
    assert_string_equal(whole, expected);
    assert_string_equal(bytewise, expected);
}

static char *random_secret(void) {
    // clang-format off
    static const char *const awkward[] = {"\"", "\\", "/", "%", "+", " ", "\n",  "\t",  "\x01",
                                          "<",  "&",  "~", "é", "€", "😀", "%41", "\\n", "-"};
    // clang-format on
    struct text text;
    FILE *out = text_open(&text);
    size_t awkwardness = one_in(2) ? 3 : 1000;
    for (unsigned left = 8 + roll(one_in(4) ? 120 : 12); left > 0; left--) {
        if (one_in(awkwardness))
            fputs(PICK(awkward), out);
        else
            fputc("abcdnuXYZ0123789"[roll(16)], out);
    }
    fputc("az09\\%-"[roll(7)], out); // no blank, or a near miss could be the secret trimmed
    return text_close(&text);
}

static void put_unit(FILE *out, unsigned unit, bool upper) {
    fprintf(out, upper ? "\\u%04X" : "\\u%04x", unit);
}

// Gives the length of the character at `at`.
static size_t put_code_point(FILE *out, const char *at, bool upper) {
    size_t length = text_char_length(at);
    unsigned code = (unsigned char)*at & (length == 1 ? 0x7fU : 0xffU >> (length + 1));
    for (size_t i = 1; i < length; i++)
        code = code << 6 | ((unsigned char)at[i] & 0x3fU);
    if (code > 0xffff) {
        put_unit(out, 0xd7c0 + (code >> 10), upper);
        code = 0xdc00 + (code & 0x3ff);
    }
    put_unit(out, code, upper);
    return length;
}

// In the style of one or another library.
static char *as_json(const char *plain) {
    static const char *const also_escaped[] = {"", "<>&", "\"+<>&"};
    const char *also = PICK(also_escaped);
    bool only_ascii = one_in(2);
    bool slashes = one_in(2);
    bool upper = one_in(2);
    struct text text;
    FILE *out = text_open(&text);
    for (const char *at = plain; *at; at++) {
        if (*at == '\x01' || strchr(also, *at) || (only_ascii && !isascii(*at)))
            at += put_code_point(out, at, upper) - 1;
        else if (*at == '\n' || *at == '\t')
            fputs(*at == '\n' ? "\\n" : "\\t", out);
        else if (*at == '"' || *at == '\\' || (slashes && *at == '/'))
            fprintf(out, "\\%c", *at);
        else
            fputc(*at, out);
    }
    return text_close(&text);
}

static char *as_json_twice(const char *plain) {
    AUTO_FREE char *once = as_json(plain);
    return as_json(once);
}

static char *as_url(const char *plain) {
    static const char *const kept_symbols[] = {"", "-_.~", "-_.~/", "-_.*"};
    const char *kept = PICK(kept_symbols);
    bool is_form = one_in(2);
    bool upper = one_in(2);
    struct text text;
    FILE *out = text_open(&text);
    for (const unsigned char *at = (const unsigned char *)plain; *at; at++) {
        if (isalnum(*at) || strchr(kept, *at))
            fputc(*at, out);
        else if (is_form && *at == ' ')
            fputc('+', out);
        else
            fprintf(out, upper ? "%%%02X" : "%%%02x", *at);
    }
    return text_close(&text);
}

static char *on_a_terminal(const char *plain) {
    struct text text;
    FILE *out = text_open(&text);
    for (const char *at = plain; *at; at++) {
        if (*at == '\n' && at > plain) // a CR ahead of the secret is no part of it
            fputc('\r', out);
        fputc(*at, out);
    }
    return text_close(&text);
}

static char *as_it_is(const char *plain) {
    return text_copy(plain);
}

static char *as_base64(const char *plain) {
    char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t size = strlen(plain);
    struct text text;
    FILE *out = text_open(&text);
    if (one_in(3)) {
        digits[62] = '-';
        digits[63] = '_';
    }
    for (size_t i = 0; i < size; i += 3) {
        unsigned group = 0;
        for (size_t j = i; j < i + 3; j++)
            group = group << 8 | (j < size ? (unsigned char)plain[j] : 0U);
        for (size_t j = 0; j < 4; j++)
            fputc(i + j <= size ? digits[group >> (18 - 6 * j) & 63] : '=', out);
    }
    return text_close(&text);
}

// What goes in, and what must come out.
struct sample {
    FILE *stream, *expected;
};

static void add_harmless(const struct sample *sample, const char *text) {
    fputs(text, sample->stream);
    fputs(text, sample->expected);
}

// Every digit that holds nothing but bits of the secret must go, with the line ends among them.
static void add_in_base64(const struct sample *sample, const char *secret) {
    static const size_t widths[] = {60, 64, 76, SIZE_MAX};
    static const char *const line_ends[] = {"\n", "\r\n", "\\n"};
    size_t width = PICK(widths);
    const char *line_end = PICK(line_ends);
    size_t ahead = roll(70);
    AUTO_FREE char *plain = text_format("%*s%s%*s", (int)ahead, "", secret, (int)roll(5), "");
    AUTO_FREE char *digits = as_base64(plain);
    size_t first = (ahead * 8 + 5) / 6;
    size_t end = (ahead + strlen(secret)) * 8 / 6;
    for (size_t i = 0; digits[i]; i++) {
        if (i > 0 && i % width == 0) {
            fputs(line_end, sample->stream);
            fputs(i <= first || i >= end ? line_end : "", sample->expected);
        }
        fputc(digits[i], sample->stream);
        if (i == first)
            fputs("****", sample->expected);
        else if (i < first || i >= end)
            fputc(digits[i], sample->expected);
    }
}

static void add_piece(const struct sample *sample, const char *secret) {
    static char *(*const forms[])(const char *) = {as_it_is, as_json, as_json_twice, as_url,
                                                   on_a_terminal};
    static const char *const noise[] = {"\\u00", "%", "%4", "\\", "\r\n", "\xff\xfe", "\\ud83d"};
    if (one_in(4)) {
        add_in_base64(sample, secret);
    } else if (one_in(4)) {
        AUTO_FREE char *nearly = text_format("%.*s", (int)roll(strlen(secret)), secret);
        add_harmless(sample, one_in(2) ? nearly : PICK(noise));
    } else {
        AUTO_FREE char *form = PICK(forms)(secret);
        fputs(form, sample->stream);
        fputs("****", sample->expected);
    }
}

static void try_one_stream(void) {
    static const size_t longest[CUTTINGS] = {1, 3, 40, SIZE_MAX};
    AUTO_LIST struct list secrets = {0};
    struct text texts[2];
    const struct sample sample = {text_open(&texts[0]), text_open(&texts[1])};
    for (unsigned left = 1 + roll(5); left > 0; left--)
        list_take(&secrets, random_secret());
    for (unsigned left = 1 + roll(8); left > 0 && secrets.count > 0; left--) {
        add_harmless(&sample, "|"); // in no secret and no encoding, so that pieces stay apart
        add_piece(&sample, secrets.items[roll(secrets.count)]);
    }
    AUTO_FREE char *stream = text_close(&texts[0]);
    AUTO_FREE char *expected = text_close(&texts[1]);
    struct patterns *patterns = patterns_make(&secrets);
    for (size_t i = 0; i < CUTTINGS; i++) {
        AUTO_FREE char *result = redact(patterns, stream, longest[i], true);
        assert_string_equal(result, expected);
    }
    patterns_free(patterns);
}

TEST(no_cut_lets_a_secret_through_in_any_form_or_changes_another_byte) {
    for (int i = 0; i < STREAMS; i++)
        try_one_stream();
}

TEST(only_what_could_begin_a_secret_is_held_back) {
    char *secrets[] = {"sk-one/two", NULL}; // in base64 c2st..., zay1v... or Nr...
    static const char *const cases[][2] = {
        {"Password: ", "Password: "}, {"100%", "100%"},
        {"yes\\", "yes\\"},           {"ask", "a"},
        {"ask-one%2", "a"},           {"ask-one%3", "a"},
        {"ask-one%3f", "ask-one%3f"}, {"abc2s", "ab"},
        {"abc\n", "abc\n"},           {"sk-one/two", "****"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_redacts(secrets, cases[i][0], false, cases[i][1]);
    assert_redacts(secrets, "ask-one", true, "ask-one");
}

TEST(secrets_that_overlap_leave_no_part_of_either) {
    char *secrets[] = {"abcdefgh", "abcdefghij", "ghijklmnop", NULL};
    assert_redacts(secrets, "<abcdefghij>", true, "<****>");
    assert_redacts(secrets, "<abcdefghijklmnop>", true, "<****>");
    assert_redacts(secrets, "<abcdefghi>", true, "<****i>");
    assert_redacts(secrets, "abcdefghabcdefgh", true, "********");
}

TEST(values_under_eight_bytes_are_left) {
    assert_redacts((char *[]){"1234567", "abcdefgh", "", NULL}, "1234567 abcdefgh", true,
                   "1234567 ****");
    assert_null(patterns_make(&(struct list){.items = (char *[]){"1234567"}, .count = 1}));
}

#define DELTA(text) "{\"type\":\"text_delta\",\"text\":\"" text "\"}\n"
#define STOP "{\"type\":\"stop\"}\n"

TEST(of_a_secret_in_deltas_only_the_first_piece_shows) {
    char *secrets[] = {"sk-one/two-three-four-five", "a\"b\ncé-12345", NULL};
    static const char *const cases[][2] = {
        {DELTA("is sk") DELTA("-one") DELTA("") STOP, DELTA("is sk") DELTA("-one") DELTA("") STOP},
        {DELTA("is s") DELTA("k") DELTA("-one\\/two-three-") DELTA("four-five!") STOP,
         DELTA("is s") DELTA("****") DELTA("") DELTA("!") STOP},
        {DELTA("sk-one") STOP DELTA("/two-three-four-five"), DELTA("sk-one") STOP DELTA("****")},
        {DELTA("sk-one") DELTA("/two-three-f") STOP, DELTA("sk-one") DELTA("****") STOP},
        {DELTA("sk-") DELTA("sk-") DELTA("one") DELTA("one") DELTA("/two-three-four-five")
             DELTA("/two-three-four-five"),
         DELTA("sk-") DELTA("sk-") DELTA("****") DELTA("") DELTA("") DELTA("****")},
        {DELTA("a\\\"") DELTA("b\\nc\\u00e9") DELTA("-12345"),
         DELTA("a\\\"") DELTA("****") DELTA("")},
        {"{\"partial_json\": \"a\\\\\"}\n{\"partial_json\": \"\\\"b\\\\ncé-12345\"}\n",
         "{\"partial_json\": \"a\\\\\"}\n{\"partial_json\": \"****\"}\n"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_redacts(secrets, cases[i][0], false, cases[i][1]);
}

TEST(the_first_piece_may_end_a_long_string) {
    for (int length = 60; length < 80; length++) {
        struct text text;
        FILE *out = text_open(&text);
        for (int i = 0; i < length; i++)
            fputs(i % 3 ? "\\\"" : "\\\\.", out);
        AUTO_FREE char *start = text_close(&text);
        AUTO_FREE char *stream =
            text_format(DELTA("%s%*sabcd") DELTA("efgh"), start, length % 7, "");
        AUTO_FREE char *shown =
            text_format(DELTA("%s%*sabcd") DELTA("****"), start, length % 7, "");
        assert_redacts((char *[]){"abcdefgh", NULL}, stream, false, shown);
    }
}

TEST(deltas_that_only_begin_as_a_secret_does_are_left_and_not_held_for_long) {
    char *secrets[] = {"https://hooks.example.com/T0KEN", NULL};
    const char *stream = DELTA("see https") DELTA("://") DELTA("example.org");
    assert_redacts(secrets, stream, false, stream);
    assert_redacts(secrets, DELTA("https") DELTA("://"), false,
                   DELTA("https") "{\"type\":\"text_delta\",\"text\":\"");
    assert_redacts(secrets, DELTA("https") DELTA("://"), true, DELTA("https") DELTA("://"));
}

TEST(a_secret_is_found_without_its_line_ends_and_a_key_line_by_line) {
    char *secrets[] = {"BEGIN KEY\nMIIEvQIBADANBgkqhkiG9w0B\n  END KEY\n", NULL};
    assert_redacts(secrets, "<BEGIN KEY MIIEvQIBADANBgkqhkiG9w0B END KEY>", true, "<****>");
    assert_redacts(secrets, "<BEGIN KEY\nMIIEvQIBADANBgkqhkiG9w0B\n  END KEY>", true, "<****>");
    assert_redacts(secrets, "1 BEGIN KEY\n2 MIIEvQIBADANBgkqhkiG9w0B\n", true,
                   "1 BEGIN KEY\n2 ****\n");
}

TEST(a_number_in_json_stays_a_number) {
    assert_redacts((char *[]){"12345678", NULL},
                   "[12345678,{\"a\": -0.123456789,\"b\":\"12345678\"}] PIN: 12345678", true,
                   "[9999,{\"a\": -0.99999,\"b\":\"****\"}] PIN: ****");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_cut_lets_a_secret_through_in_any_form_or_changes_another_byte),
        cmocka_unit_test(only_what_could_begin_a_secret_is_held_back),
        cmocka_unit_test(secrets_that_overlap_leave_no_part_of_either),
        cmocka_unit_test(values_under_eight_bytes_are_left),
        cmocka_unit_test(of_a_secret_in_deltas_only_the_first_piece_shows),
        cmocka_unit_test(the_first_piece_may_end_a_long_string),
        cmocka_unit_test(deltas_that_only_begin_as_a_secret_does_are_left_and_not_held_for_long),
        cmocka_unit_test(a_secret_is_found_without_its_line_ends_and_a_key_line_by_line),
        cmocka_unit_test(a_number_in_json_stays_a_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
