#include "unit/unit.h"

#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/name.h"
#include "lib/base/text.h"

TEST(escape_keeps_text_and_defuses_the_rest) {
    static const char *const cases[][2] = {
        {"plain \u00e9\u4e16\U0001f600", "plain \u00e9\u4e16\U0001f600"},
        {"a\nb\r\t\x1b[2J\x7f", "a\\x0ab\\x0d\\x09\\x1b[2J\\x7f"},
        {"\xc2\x9b\xc2\xa0", "\\xc2\\x9b\xc2\xa0"},
        {"\u2028\u2029", "\\xe2\\x80\\xa8\\xe2\\x80\\xa9"},
        {"\x9b\xff", "\\x9b\\xff"},
        {"\xc0\x8a", "\\xc0\\x8a"},                   // an overlong newline
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},          // a surrogate
        {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"}, // past U+10FFFF
        {"\xe4\xb8", "\\xe4\\xb8"},                   // cut short
        {"a=b", "a\\x3db"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_FREE char *escaped = text_escape(cases[i][0], "=");
        assert_string_equal(escaped, cases[i][1]);
    }
}

TEST(an_id_is_plain_digits_below_minus_one) {
    static const char *const bad[] = {
        "",   "-1",  "+5",         "0day",       " 5",
        "5 ", "0x1", "4294967295", "4294967296", "18446744073709551616"};
    id_t id = 7;
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_false(name_to_id(bad[i], &id));
    assert_int_equal(id, 7);
    assert_true(name_to_id("010", &id));
    assert_int_equal(id, 10);
    assert_true(name_to_id("4294967294", &id));
    assert_int_equal(id, 4294967294);
}

TEST(account_names_are_as_sites_have_them) {
    static const char *const good[] = {"first.last", "a@corp.example", "CORP\\Ann", "ren\u00e9e",
                                       "host$",      "two words",      "1000"};
    static const char *const bad[] = {"", ".", "..", "-x", "a/b", "a:b", "a\nb", "\xff"};
    for (size_t i = 0; i < COUNT(good); i++)
        assert_true(name_is_account(good[i]));
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_false(name_is_account(bad[i]));
}

TEST(harness_and_variable_names) {
    AUTO_FREE char *too_long = text_format("%065d", 0);
    assert_true(name_is_harness("claude-2.1_b") && name_is_harness(too_long + 1));
    assert_false(name_is_harness(too_long) || name_is_harness("") || name_is_harness(".x") ||
                 name_is_harness("-x") || name_is_harness("a b") || name_is_harness("a/b"));
    assert_true(name_is_variable("_a1"));
    assert_false(name_is_variable("") || name_is_variable("1a") || name_is_variable("a=b"));
}

TEST(a_list_grows_and_stays_a_vector) {
    AUTO_LIST struct list list = {0};
    for (size_t i = 0; i < 100; i++) {
        list_take(&list, text_format("%zu", i));
        assert_int_equal(list.count, i + 1);
        assert_null(list.items[list.count]);
    }
    assert_true(list_has(&list, "0") && list_has(&list, "99") && !list_has(&list, "100"));
}

TEST(setting_a_variable_removes_all_its_twins) {
    AUTO_LIST struct list env = {0};
    list_add_all(&env, (char *[]){"A=1", "AB=2", "A", "A=3", NULL});
    assert_string_equal(env_get(&env, "A"), "1");
    env_set(&env, "A", "x=y");
    assert_int_equal(env.count, 3);
    assert_string_equal(env_get(&env, "A"), "x=y");
    assert_string_equal(env_get(&env, "AB"), "2");
    env_unset(&env, "A");
    assert_null(env_get(&env, "A"));
    assert_null(env.items[env.count]);
}

TEST(a_pattern_is_a_name_or_a_prefix) {
    char *patterns[] = {"ONE", "LC_*", NULL};
    assert_true(env_matches(patterns, "ONE") && env_matches(patterns, "LC_ALL"));
    assert_false(env_matches(patterns, "ONES") || env_matches(patterns, "ON") ||
                 env_matches(patterns, "LC") || env_matches(NULL, "ONE"));
    assert_true(env_is_pattern("*") && env_is_pattern("A_*") && env_is_pattern("A"));
    assert_false(env_is_pattern("") || env_is_pattern("*A") || env_is_pattern("A**"));
}

TEST(expansion_happens_once_and_knows_three_names) {
    AUTO_FREE char *text = env_expand("${HOME}/$USER-${USER}${UID}$", "/h/${UID}", "u", 7);
    assert_string_equal(text, "/h/${UID}/$USER-u7$");
    assert_null(env_expand("a${PATH}", "", "", 0));
    assert_null(env_expand("${HOME}${HOME", "", "", 0));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(escape_keeps_text_and_defuses_the_rest),
        cmocka_unit_test(an_id_is_plain_digits_below_minus_one),
        cmocka_unit_test(account_names_are_as_sites_have_them),
        cmocka_unit_test(harness_and_variable_names),
        cmocka_unit_test(a_list_grows_and_stays_a_vector),
        cmocka_unit_test(setting_a_variable_removes_all_its_twins),
        cmocka_unit_test(a_pattern_is_a_name_or_a_prefix),
        cmocka_unit_test(expansion_happens_once_and_knows_three_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
