#include "unit/unit.h"

#include "lib/base/cleanup.h"
#include "lib/base/io.h"
#include "lib/protocol/records.h"

#include <fcntl.h>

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
        cmocka_unit_test(a_record_may_come_in_pieces),
        cmocka_unit_test(reading_ends_at_the_limit_and_an_unknown_code_is_system),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
