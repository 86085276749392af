#include "unit/unit.h"

#include "lib/base/cleanup.h"
#include "lib/base/io.h"
#include "lib/config/duration.h"
#include "lib/output/json.h"
#include "lib/protocol/records.h"

#include <fcntl.h>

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

TEST(any_bytes_become_one_line_of_json) {
    AUTO_FREE char *line = json_to_line(json_pack("[o]", json_from_text("\"\n\xff\u2028")));
    assert_string_equal(line, "[\"\\\"\\n\\uFFFD\\u2028\"]\n");
}

static int open_records(struct records *records, size_t limit) {
    int ends[2];
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    *records = (struct records){.fd = ends[0], .limit = limit};
    return ends[1];
}

static void feed(struct records *records, int fd, const char *bytes, size_t size) {
    assert_true(write_all(fd, bytes, size));
    records_read(records);
}

TEST(a_record_may_come_in_pieces) {
    struct records records;
    struct error error;
    AUTO_CLOSE int fd = open_records(&records, 100);
    feed(&records, fd, "Na\0Ebad-", 8);
    assert_false(records_error(&records.whole, &error));
    feed(&records, fd, "cwd why", 8);
    assert_string_equal(records_find(&records.whole, RECORD_NOTICE), "a");
    assert_true(records_error(&records.whole, &error));
    assert_int_equal(error.code, ERROR_BAD_CWD);
    assert_string_equal(error.message, "why");
    records_clear(&records);
}

TEST(reading_ends_at_the_limit_and_an_unknown_code_is_system) {
    struct records records;
    struct error error;
    AUTO_CLOSE int fd = open_records(&records, 12);
    feed(&records, fd, "Enew-code x", 12);
    feed(&records, fd, "Nmore", 6);
    assert_int_equal(records.fd, -1);
    assert_int_equal(records.whole.count, 1);
    assert_true(records_error(&records.whole, &error));
    assert_int_equal(error.code, ERROR_SYSTEM);
    records_clear(&records);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations),
        cmocka_unit_test(any_bytes_become_one_line_of_json),
        cmocka_unit_test(a_record_may_come_in_pieces),
        cmocka_unit_test(reading_ends_at_the_limit_and_an_unknown_code_is_system),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
