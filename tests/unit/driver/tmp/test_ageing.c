// The sweep of a TMPDIR, told that it is later than it is.
#include "unit/unit.h"

#include "driver/tmp/ageing.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/store/tree.h"

#include <spawn.h>
#include <sys/wait.h>

enum {
    DAY = 24 * 60 * 60
};

static char *tmp, *file;

static int make_tmp(void **unused) {
    (void)unused;
    tmp = text_copy("/tmp/usher-ageing-XXXXXX");
    if (!mkdtemp(tmp))
        return -1;
    file = text_format("%s/file", tmp);
    return file_replace(file, "data", 0600) ? 0 : -1;
}

static int remove_tmp(void **unused) {
    struct error error;
    bool removed = tree_remove(tmp, &error);
    (void)unused;
    free(tmp);
    free(file);
    return removed ? 0 : -1;
}

static bool outlasts(time_t days) {
    ageing_sweep(tmp, time(NULL) + days * DAY);
    return file_exists(file);
}

TEST(a_file_is_kept_for_thirty_days) {
    assert_true(outlasts(29));
    assert_false(outlasts(31));
    assert_true(file_exists(tmp));
}

TEST(a_long_run_keeps_what_was_young_when_it_began) {
    AUTO_FREE char *variable = text_format("TMPDIR=%s", tmp);
    pid_t run;
    assert_int_equal(posix_spawn(&run, "/bin/sh", NULL, NULL,
                                 (char *[]){"sh", "-c", "kill -STOP $$", NULL},
                                 (char *[]){variable, NULL}),
                     0);
    waitpid(run, NULL, WUNTRACED);
    bool kept = outlasts(400);
    kill(run, SIGKILL);
    waitpid(run, NULL, 0);
    assert_true(kept);
    assert_false(outlasts(400));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_file_is_kept_for_thirty_days, make_tmp, remove_tmp),
        cmocka_unit_test_setup_teardown(a_long_run_keeps_what_was_young_when_it_began, make_tmp,
                                        remove_tmp),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
