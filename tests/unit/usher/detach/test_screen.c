#include "unit/unit.h"

#include "lib/base/cleanup.h"
#include "usher/detach/screen.h"

#define CSI "\033["
#define PLAIN "\0337" CSI "r\0338" CSI "m"

// A byte at a time, since a write may end anywhere.
static void assert_modes(const char *output, const char *enter, const char *leave) {
    struct screen screen = {0};
    for (; *output; output++)
        screen_follow(&screen, output, 1);
    AUTO_FREE char *entering = screen_enter(&screen);
    AUTO_FREE char *leaving = screen_leave(&screen);
    assert_string_equal(entering, enter);
    assert_string_equal(leaving, leave);
}

static void assert_replay(const char *output, const char *wanted) {
    struct screen screen = {0};
    char kept[256] = "";
    for (size_t size = 0; *output; output++)
        size += screen_filter(&screen, output, 1, kept + size);
    assert_string_equal(kept, wanted);
}

TEST(modes_are_set_again_and_undone) {
    assert_modes("text [?25l", "", PLAIN);
    assert_modes(CSI "?25l" CSI "?25h" CSI "?1049h" CSI "?1049l" CSI ">1u" CSI "<u", "", PLAIN);
    assert_modes(CSI "?1049h" CSI "?25l" CSI "?1000;2004;9999h\033=",
                 CSI "?1049h" CSI "H" CSI "?25l" CSI "?1000h" CSI "?2004h\033=",
                 PLAIN CSI "?25h" CSI "?1000l" CSI "?2004l\033>" CSI "?1049l");
    assert_modes(CSI ">5u" CSI ">4;2m", CSI ">5u" CSI ">4;2m", PLAIN CSI "<u" CSI ">4;0m");
}

TEST(a_replay_draws_and_asks_nothing) {
    const char *drawing = "caf\303\251\r\n" CSI "1;31m" CSI "2K" CSI "3;4H\033(B\0337";
    assert_replay(drawing, drawing);
    assert_replay("a" CSI "6n" CSI "c" CSI ">c" CSI "?u" CSI "18t" CSI "?1$p\033Z\005\ab", "ab");
    assert_replay("a\033]11;?\ab\033]52;c;?\033\\c\033P+q544e\033\\d" CSI "?1049h", "abcd");
    assert_replay(CSI "1111111111111111111111111111111111111111111111111111111111111111111ma", "a");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(modes_are_set_again_and_undone),
        cmocka_unit_test(a_replay_draws_and_asks_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
