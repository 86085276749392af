#include "unit/unit.h"

#include "lib/base/cleanup.h"
#include "lib/policy/amounts.h"

#define MIB (1LL << 20)
#define GIB (1LL << 30)

struct reading {
    const char *text;
    long long amount;
};

TEST(sizes_read_as_systemds_do_and_as_people_type_them) {
    static const struct reading good[] = {
        {"4G", 4 * GIB},        {"512M", 512 * MIB}, {"4 GB", 4 * GIB},  {"4g", 4 * GIB},
        {"1.5GiB", 1536 * MIB}, {"2048k", 2 * MIB},  {"1T", GIB << 10},  {"1048576", MIB},
        {"1048576B", MIB},      {"4\tgib", 4 * GIB}, {".5G", 512 * MIB},
    };
    static const char *const bad[] = {"",    "G",   "4",    "4096",   "0",        "0G",     "-4G",
                                      "+4G", "4X",  "4GBs", "4Gi B",  "1,5G",     "1e9",    "0x4G",
                                      "nan", "inf", "4G 4", "1.2.3G", "9999999T", "4 gigs", "4BB"};
    for (size_t i = 0; i < COUNT(good); i++)
        assert_int_equal(amount_of_memory(good[i].text), good[i].amount);
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_false(amount_is_memory(bad[i]));
}

TEST(a_share_of_memory_is_of_the_hosts) {
    long long all = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    assert_in_range(amount_of_memory("50%"), all / 2 - 1, all / 2 + 1);
}

TEST(cpu_is_a_percentage_of_one_processor) {
    static const struct reading good[] = {{"200%", 200000}, {"1%", 1000}, {"12.5 %", 12500}};
    static const char *const bad[] = {"", "%", "2", "200", "0%", "0.5%", "2 cores", "200%%"};
    for (size_t i = 0; i < COUNT(good); i++)
        assert_int_equal(amount_of_cpu(good[i].text), good[i].amount);
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_false(amount_is_cpu(bad[i]));
}

TEST(tasks_are_a_plain_count) {
    static const char *const bad[] = {"", "0", "-1", "2.000", "2,000", "2k", "10%", "4194305"};
    assert_int_equal(amount_of_tasks("2000"), 2000);
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_false(amount_is_tasks(bad[i]));
}

TEST(infinity_and_no_value_are_no_limit) {
    long long (*const readers[])(const char *) = {amount_of_memory, amount_of_cpu, amount_of_tasks};
    for (size_t i = 0; i < COUNT(readers); i++) {
        assert_int_equal(readers[i]("Infinity"), AMOUNT_UNLIMITED);
        assert_int_equal(readers[i](NULL), AMOUNT_UNLIMITED);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_read_as_systemds_do_and_as_people_type_them),
        cmocka_unit_test(a_share_of_memory_is_of_the_hosts),
        cmocka_unit_test(cpu_is_a_percentage_of_one_processor),
        cmocka_unit_test(tasks_are_a_plain_count),
        cmocka_unit_test(infinity_and_no_value_are_no_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
