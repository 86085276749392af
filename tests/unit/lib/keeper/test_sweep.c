// The sweep against a pretend /proc, in which a pid can have gone to a stranger by the time that it
// is opened. The sweeper's child is 2, whose child is 3, and so on.
#include "unit/unit.h"

#include "lib/base/cleanup.h"
#include "lib/base/proc.h"
#include "lib/base/proc_stat.h"
#include "lib/keeper/sweep.h"

#include <signal.h>

enum {
    SELF = 1,
    FD_BASE = 500000, // a pid's descriptor is this much higher, and no real one
    MOST = 200,
};

static struct tree {
    pid_t last;
    pid_t reused, unopened, unread, zombie, gone; // each a pid, or 0
    int wait_errors;                              // waits that fail before ECHILD
    int waits_with_children;                      // those that find only living children
    int signals[MOST + 1], groups[MOST + 1], pauses;
} tree;

pid_t __wrap_getpid(void) {
    return SELF;
}

FILE *__wrap_proc_open_children(pid_t pid) {
    FILE *file = fmemopen(NULL, 16, "w+");
    if (pid < tree.last)
        fprintf(file, "%d ", pid + 1);
    fseek(file, 0, SEEK_SET);
    return file;
}

int __wrap_proc_open(pid_t pid) {
    return pid == tree.unopened ? -1 : FD_BASE + pid;
}

bool __wrap_proc_stat_read(int process, struct proc_stat *status) {
    pid_t pid = process - FD_BASE;
    assert_true(process >= 0);
    status->is_zombie = pid == tree.zombie;
    status->fields[PROC_PARENT] = pid == tree.reused ? MOST : pid - 1;
    return pid != tree.unread;
}

bool __wrap_proc_signal(int process, int signal) {
    pid_t pid = process - FD_BASE;
    tree.signals[pid] += signal != 0;
    return signal != 0 || pid != tree.gone;
}

int __wrap_kill(pid_t pid) {
    assert_int_equal(abs(pid), SELF + 1); // no other pid is safe from reuse
    if (pid < 0)
        tree.groups[-pid]++;
    return 0;
}

pid_t __wrap_waitpid(void) {
    errno = ECHILD;
    if (tree.waits_with_children-- > 0)
        return 0;
    if (tree.wait_errors-- > 0)
        errno = EINTR;
    return -1;
}

int __wrap_sigtimedwait(void) {
    tree.pauses++;
    return -1;
}

// Kills a chain of three below the sweeper. Gives the pids that got the signal, and how many live.
static const char *sweep(struct tree with) {
    static char result[32];
    tree = with;
    tree.last = 4;
    int alive = sweep_signal(SIGKILL);
    snprintf(result, sizeof result, "%s%s%s alive=%d", tree.signals[2] ? "2" : "",
             tree.signals[3] ? "3" : "", tree.signals[4] ? "4" : "", alive);
    return result;
}

TEST(each_descendant_is_signalled_and_a_childs_group_too) {
    assert_string_equal(sweep((struct tree){0}), "234 alive=3");
    assert_int_equal(tree.groups[2], 1);
}

TEST(a_pid_that_may_be_a_strangers_is_spared) {
    assert_string_equal(sweep((struct tree){.reused = 3}), "2 alive=1");
    assert_string_equal(sweep((struct tree){.unopened = 3}), "2 alive=1");
    assert_string_equal(sweep((struct tree){.unread = 3}), "2 alive=1");
    assert_string_equal(sweep((struct tree){.gone = 3}), "23 alive=2");
}

TEST(a_zombie_is_signalled_for_its_threads_and_not_counted) {
    assert_string_equal(sweep((struct tree){.zombie = 4}), "234 alive=2");
}

TEST(one_pass_goes_only_so_deep) {
    tree = (struct tree){.last = MOST};
    assert_int_equal(sweep_signal(SIGKILL), 101);
}

TEST(it_goes_on_until_the_kernel_says_that_no_child_is_left) {
    int status = 0;
    int killed = 0;
    tree = (struct tree){.waits_with_children = 2, .wait_errors = 1};
    assert_int_equal(sweep_kill(0, &status, &killed), 0);
    assert_int_equal(tree.pauses, 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_descendant_is_signalled_and_a_childs_group_too),
        cmocka_unit_test(a_pid_that_may_be_a_strangers_is_spared),
        cmocka_unit_test(a_zombie_is_signalled_for_its_threads_and_not_counted),
        cmocka_unit_test(one_pass_goes_only_so_deep),
        cmocka_unit_test(it_goes_on_until_the_kernel_says_that_no_child_is_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
