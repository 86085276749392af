#include "unit/unit.h"

#include "broker/proxy/outbox.h"
#include "lib/base/cleanup.h"
#include "unit/dice.h"

#include <sys/param.h>

#define KEY "sk-sk-ab"

enum {
    PARTS = 12,
    ROOM = PARTS * sizeof KEY,
};

static void pass_through(const char *text, char *out) {
    struct outbox outbox = {0};
    size_t given = 0;
    for (size_t at = 0; text[at];) {
        size_t step = roll(10);
        step = MIN(step, strlen(text + at));
        outbox_add(&outbox, KEY, text + at, step);
        at += step;
        given += outbox_take(&outbox, out + given, roll(12));
    }
    outbox_finish(&outbox);
    outbox_take(&outbox, out + given, ROOM - given);
    outbox_clear(&outbox);
}

TEST(no_cut_lets_the_key_through_or_changes_another_byte) {
    static const char *const parts[] = {KEY, "sk-", "sk-sk-a", "s", "ab", "b", "\n"};
    for (int round = 0; round < 20000; round++) {
        char text[ROOM] = "";
        char out[ROOM] = "";
        char *end = text;
        for (int i = 0; i < PARTS; i++)
            end = stpcpy(end, PICK(parts));
        pass_through(text, out);
        for (char *key = text; (key = strstr(key, KEY));)
            memset(key, '*', strlen(KEY));
        assert_string_equal(out, text);
    }
}

TEST(a_right_guess_is_held_back_just_as_a_wrong_one) {
    static const char *const guesses[] = {"a sk-s", "a sk-x"};
    for (size_t i = 0; i < COUNT(guesses); i++) {
        struct outbox outbox = {0};
        char out[ROOM];
        outbox_add(&outbox, KEY, guesses[i], 6);
        assert_int_equal(outbox_take(&outbox, out, sizeof out), 2);
        outbox_add(&outbox, KEY, "\n", 1);
        assert_int_equal(outbox_take(&outbox, out, sizeof out), 5);
        outbox_clear(&outbox);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_cut_lets_the_key_through_or_changes_another_byte),
        cmocka_unit_test(a_right_guess_is_held_back_just_as_a_wrong_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
