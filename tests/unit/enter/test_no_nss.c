// The static build's lookups, beside glibc's, on accounts that every system has in its files.
#include "unit/unit.h"

#include "enter/no_nss.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

TEST(finds_the_users_that_glibc_finds) {
    for (uid_t uid = 0; uid <= 1; uid++) {
        const struct passwd *entry = getpwuid(uid);
        AUTO_FREE char *name = text_copy(entry->pw_name);
        AUTO_FREE char *home = text_copy(entry->pw_dir);
        assert_string_equal(__wrap_getpwuid(uid)->pw_name, name);
        assert_string_equal(__wrap_getpwnam(name)->pw_dir, home);
    }
}

TEST(finds_the_groups_that_glibc_finds) {
    for (gid_t gid = 0; gid <= 1; gid++) {
        AUTO_FREE char *name = text_copy(getgrgid(gid)->gr_name);
        assert_string_equal(__wrap_getgrgid(gid)->gr_name, name);
        assert_int_equal(__wrap_getgrnam(name)->gr_gid, gid);
    }
}

TEST(a_missing_entry_is_no_failure) {
    errno = EIO;
    assert_null(__wrap_getpwnam("no:such:user"));
    assert_int_equal(errno, 0);
    errno = EIO;
    assert_null(__wrap_getgrnam("no:such:group"));
    assert_int_equal(errno, 0);
}

TEST(a_group_list_says_how_much_room_it_needs) {
    gid_t groups[1] = {0};
    int count = 0;
    assert_int_equal(__wrap_getgrouplist("no:such:user", 42, groups, &count), -1);
    assert_int_equal(count, 1);
    assert_int_equal(groups[0], 0);
    assert_int_equal(__wrap_getgrouplist("no:such:user", 42, groups, &count), 1);
    assert_int_equal(groups[0], 42);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_users_that_glibc_finds),
        cmocka_unit_test(finds_the_groups_that_glibc_finds),
        cmocka_unit_test(a_missing_entry_is_no_failure),
        cmocka_unit_test(a_group_list_says_how_much_room_it_needs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
