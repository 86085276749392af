#include "unit/unit.h"

#include "lib/protocol/driver_options.h"

TEST(what_is_written_is_read_back) {
    static char *folders[] = {"--", "a=b", NULL};
    const struct driver_options sent = {
        .cwd = "", .test = "--confine", .no_push = true, .writable = {folders, 2}};
    struct driver_options got = {0};
    AUTO_LIST struct list words = {0};
    driver_options_write(&sent, &words);
    list_add(&words, "--cwd=the harness's");
    char **rest = driver_options_read(words.items, "plan", &got);
    assert_ptr_equal(rest, words.items + words.count - 1);
    assert_string_equal(got.cwd, "");
    assert_string_equal(got.test, "--confine");
    assert_true(got.no_push && !got.confine && got.from_files.count == 0);
    assert_int_equal(got.writable.count, 2);
    assert_string_equal(got.writable.items[0], "--");
    assert_string_equal(got.writable.items[1], "a=b");
    list_clear(&got.writable);
}

static bool takes(const char *action, char *word) {
    struct driver_options options = {0};
    return driver_options_read((char *[]){word, "--", NULL}, action, &options);
}

TEST(an_option_belongs_to_its_action_alone) {
    assert_true(takes("provision", "--remove") && takes("run", "--cwd=/"));
    assert_false(takes("run", "--remove") || takes("verify", "--remove"));
    assert_false(takes("provision", "--cwd=/") || takes("run", "--confine=no"));
}

TEST(options_must_be_ended) {
    struct driver_options options = {0};
    assert_null(driver_options_read((char *[]){"--confine", NULL}, "run", &options));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_written_is_read_back),
        cmocka_unit_test(an_option_belongs_to_its_action_alone),
        cmocka_unit_test(options_must_be_ended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
