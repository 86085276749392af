#include "unit/unit.h"

#include "lib/base/cleanup.h"
#include "lib/config/duration.h"

TEST(durations) {
    static const struct {
        const char *text;
        long long milliseconds;
    } good[] = {{"90", 90000}, {"0.5s", 500},    {".25", 250},    {"0.29", 290},    {"250ms", 250},
                {"0", 0},      {"30m", 1800000}, {"2h", 7200000}, {"1d", 86400000}, {"0.00001", 1}};
    static const char *const bad[] = {"",    "s",   "-1", "+1",    " 1",    "1 s",   "1e3", "inf",
                                      "nan", "0x1", "1M", "1.2.3", "1h30m", "9999d", "1,5"};
    struct error error;
    long long milliseconds;
    for (size_t i = 0; i < COUNT(good); i++) {
        assert_true(duration_parse("--t", good[i].text, &milliseconds, &error));
        assert_int_equal(milliseconds, good[i].milliseconds);
    }
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_false(duration_parse("--t", bad[i], &milliseconds, &error));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(durations)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
