#include "unit/unit.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/config/conf.h"

// Writes each line down as NUMBER KEY<VALUE>(WORD)(WORD), with a '[' before a header's key.
static bool write_down(void *out, const struct conf_line *line, struct error *error) {
    if (text_is(line->key, "refused"))
        return conf_refuse(error, "no");
    fprintf(out, "%d %s%s<%s>", line->number, line->is_header ? "[" : "", line->key, line->value);
    for (size_t i = 0; i < line->words.count; i++)
        fprintf(out, "(%s)", line->words.items[i]);
    return true;
}

static char *parsed(const char *text) {
    struct error error;
    char *seen = NULL;
    size_t size;
    FILE *out = open_memstream(&seen, &size);
    if (!conf_parse("f", text, strlen(text), write_down, out, &error))
        fputs(error.message, out);
    fclose(out);
    return seen;
}

TEST(values_and_words) {
    static const char *const cases[][2] = {
        {"", ""},
        {"k =", "1 k<>"},
        {"k = # only a comment", "1 k<>"},
        {"K=a,b  c,,\td", "1 k<a,b  c,,\td>(a)(b)(c)(d)"},
        {"k = a=b", "1 k<a=b>(a=b)"},
        {"k = a#b #c", "1 k<a#b>(a#b)"},
        {"k = \" a, #b \" c # \"", "1 k< a, #b  c>( a, #b )(c)"},
        {"k = \"\"", "1 k<>()"},
        {"k = N=\"a b\"", "1 k<N=a b>(N=a b)"},
        {"k = %\"a b\",c", "1 k<%a b,c>(%a b)(c)"},
        {"k = \"{\\\"a\\\": 1}\"", "1 k<{\"a\": 1}>({\"a\": 1})"},
        {"k = A\\b o'neil", "1 k<A\\b o'neil>(A\\b)(o'neil)"},
        {"\ufeff\r\n; c\n [ When \"/a b\" ] # c\r\nk=v", "3 [when</a b>(/a b)4 k<v>(v)"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_FREE char *seen = parsed(cases[i][0]);
        assert_string_equal(seen, cases[i][1]);
    }
}

TEST(faults_name_the_line_and_the_cause) {
    static const char *const cases[][2] = {
        {"\n\nrefused = 1\nk = v", "f:3: no"},
        {"k", "f:1: this is not a setting"},
        {"[k v", "f:1: this header does not end"},
        {"[]", "f:1: this is not a setting"},
        {"k = \"a", "f:1: a quote is open"},
        {"k = {\"a\":1}", "f:1: a quote inside a word"},
        {"k = \"a\"b", "f:1: a quote inside a word"},
        {"k =#a", "f:1: a word starts with"},
        {"k = \x1b", "f:1: a control character"},
        {"\n\ufeffk = v", "f:2: a no-break or invisible space"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_FREE char *seen = parsed(cases[i][0]);
        assert_true(text_starts(seen, cases[i][1]));
    }
}

TEST(the_longest_line) {
    AUTO_FREE char *longest = text_format("k=%0*d\r\n", CONF_MAX_LINE - 2, 0);
    AUTO_FREE char *longer = text_format("k%s", longest);
    AUTO_FREE char *taken = parsed(longest);
    AUTO_FREE char *refused = parsed(longer);
    assert_true(text_starts(taken, "1 k<000"));
    assert_contains(refused, "over 4096 bytes");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_and_words),
        cmocka_unit_test(faults_name_the_line_and_the_cause),
        cmocka_unit_test(the_longest_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
