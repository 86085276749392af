// The driver's pure part: from request, profile and facts to a plan.
#include "unit/unit.h"

#include "driver/command_parts.h"
#include "driver/plan.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/base/words.h"

struct planning {
    struct profile profile;
    struct settings settings;
    struct plan plan;
};

static bool is_there(const char *path) {
    return text_starts(path, "/there");
}

static void assert_words(const struct list *words, const char *expected) {
    AUTO_FREE char *joined = words_join(words, "|");
    assert_string_equal(joined, expected);
}

// `it` is static in each test, since a plan lives as long as its process.
static void make(struct planning *it, const char *profile, const struct request *request) {
    static char *environment[] = {"PATH=/bin", "A=caller", "B=caller", NULL};
    struct facts facts = {.home = "/home/a",
                          .user = "a",
                          .uid = 1234,
                          .may_write_home = true,
                          .environment = environment,
                          .exists = is_there,
                          .holds_executable = is_there};
    struct error error;
    assert_true(
        conf_parse("test", profile, strlen(profile), profile_take_line, &it->profile, &error));
    settings_resolve(&it->profile, &facts, &it->settings);
    assert_true(plan_make(request, &it->settings, &facts, "/program", "/cwd", &it->plan, &error));
}

TEST(an_empty_profile_changes_nothing) {
    static struct planning it;
    make(&it, "", &(struct request){.args = (char *[]){"x", "", NULL}});
    assert_words(&it.plan.argv, "/program|x|");
    assert_words(&it.plan.env, "PATH=/bin|A=caller|B=caller");
    assert_words(&it.plan.folders, "");
    assert_false(it.plan.confine || it.plan.no_push);
}

TEST(conditions_choose_the_sections) {
    static struct planning it;
    make(&it,
         "arg = ${USER}:${UID}\npath_prefix = /there/bin\npath_prefix = /empty\nconfine = yes\n"
         "[when /there]\nset_env = A=${HOME}\nconfine = no\n[unless /there]\narg = no\n"
         "[when /gone]\narg = no\n[unless /gone]\nunset_env = B\n",
         &(struct request){.args = (char *[]){NULL}});
    assert_words(&it.plan.argv, "/program|a:1234");
    assert_words(&it.plan.env, "A=/home/a|PATH=/there/bin:/bin");
    assert_false(it.plan.confine);
}

TEST(confinement_opens_the_cwd_tmp_and_state) {
    static struct planning it;
    make(&it, "state_dir = ${HOME}/.state\nown_sandbox = turn it off",
         &(struct request){.harness = "x", .options.confine = true, .args = (char *[]){NULL}});
    assert_words(&it.plan.writable, "/cwd|/tmp|/home/a/.state");
    assert_contains(it.plan.warning, "; turn it off");
}

TEST(a_command_splits_at_separators_and_not_at_redirections) {
    static const char *const cases[][2] = {
        {"", ""},
        {" make  test ", "make  test"},
        {"a;b|c&d&&e||f\ng;", "a|b|c|d|e|f|g"},
        {"a 2>&1 | b >&2 <&0 && c &>log", "a 2>&1|b >&2 <&0|c &>log"},
        {"a 'x;\\' && b \"y\\\"&\" \\; c", "a 'x;\\'|b \"y\\\"&\" \\; c"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_LIST struct list parts = {0};
        command_parts(cases[i][0], &parts);
        assert_words(&parts, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_profile_changes_nothing),
        cmocka_unit_test(conditions_choose_the_sections),
        cmocka_unit_test(confinement_opens_the_cwd_tmp_and_state),
        cmocka_unit_test(a_command_splits_at_separators_and_not_at_redirections),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
