#include "unit/unit.h"

#include "lib/base/cleanup.h"
#include "lib/base/descriptor.h"
#include "lib/base/prefixes.h"
#include "lib/base/proc_stat.h"

#include <fcntl.h>
#include <sys/prctl.h>

TEST(a_descriptor_is_plain_digits_that_fit_an_int) {
    static const char *const bad[] = {"", "-1", "+3", " 3", "3x", "2147483648", "4294967299"};
    assert_int_equal(descriptor_parse("0"), 0);
    assert_int_equal(descriptor_parse("2147483647"), 2147483647);
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_int_equal(descriptor_parse(bad[i]), -1);
}

TEST(every_prefix_is_met_once) {
    static const char *const cases[][2] = {
        {"", ""},          {"/", "/|"},          {"/a/bc", "/|/a|/a/bc|"},
        {"a/b", "a|a/b|"}, {"/a/", "/|/a|/a/|"}, {"/a//b", "/|/a|/a/|/a//b|"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        char met[64] = "";
        char *end = met;
        for (size_t length = 0; prefixes_next(cases[i][0], &length);)
            end += sprintf(end, "%.*s|", (int)length, cases[i][0]);
        assert_string_equal(met, cases[i][1]);
    }
}

TEST(a_name_cannot_pose_as_the_fields_after_it) {
    AUTO_CLOSE int self = open("/proc/self", O_RDONLY | O_DIRECTORY);
    struct proc_stat plain;
    struct proc_stat posing;
    assert_true(proc_stat_read(self, &plain));
    assert_int_equal(prctl(PR_SET_NAME, "x) Z 1 (y", 0, 0, 0), 0);
    assert_true(proc_stat_read(self, &posing));
    assert_false(posing.is_zombie);
    assert_int_equal(posing.fields[PROC_PARENT], getppid());
    assert_true(posing.fields[PROC_START_TIME] > 0 &&
                posing.fields[PROC_START_TIME] == plain.fields[PROC_START_TIME]);
    assert_false(proc_stat_read(-1, &plain));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_descriptor_is_plain_digits_that_fit_an_int),
        cmocka_unit_test(every_prefix_is_met_once),
        cmocka_unit_test(a_name_cannot_pose_as_the_fields_after_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
