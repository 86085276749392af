#include "unit/unit.h"

#include "lib/base/cleanup.h"
#include "lib/output/json.h"

TEST(any_bytes_become_one_line_of_json) {
    AUTO_FREE char *line = json_to_line(json_pack("[o]", json_from_text("\"\n\xff\u2028")));
    assert_string_equal(line, "[\"\\\"\\n\\uFFFD\\u2028\"]\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_bytes_become_one_line_of_json)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
