// The census of keepers against a pretend registry. Each keeper is this process, with pretend uids.
#include "unit/unit.h"

#include "census/census.h"
#include "lib/base/cleanup.h"
#include "lib/base/proc.h"
#include "lib/base/proc_stat.h"
#include "lib/base/text.h"
#include "lib/keeper/keeper_args.h"
#include "lib/protocol/report.h"
#include "lib/runs/registry.h"

#include <unistd.h>

enum {
    CALLER = 900,
    MEMBER = 1500,
    REFUSED = -1,
    GONE = 1 << 30, // the pid of a child that exits while it is measured
};

// The kernel names the middle one first.
static const off_t ids[] = {5, 4, 6};

static struct host {
    uid_t real, effective;
    off_t odd; // the run that differs from the others, in one of these ways:
    bool has_ended, is_hidden, is_unanswered, is_wide, is_elsewhere;
    bool has_no_status, has_no_stat, has_no_label; // each for every run
    off_t current;
    pid_t opened;
    int rows;
    struct row last_row;
} host;

struct flock __wrap_registry_find(int registry, off_t first, off_t count) {
    bool is_second_look = count == 1 && first == host.current;
    assert_true(registry == 0 && count > 0); // 0 would mean all the rest
    for (const off_t *id = ids; id < ids + 3; id++) {
        bool is_odd = *id == host.odd;
        if (*id < first || *id >= first + count || (is_odd && is_second_look && host.has_ended))
            continue;
        host.current = *id;
        return (struct flock){.l_type = is_odd && host.is_unanswered ? F_WRLCK : F_RDLCK,
                              .l_start = *id,
                              .l_len = is_odd && host.is_wide ? 2 : 1,
                              .l_pid = is_odd && host.is_elsewhere ? 0 : getpid()};
    }
    return (struct flock){.l_type = F_UNLCK};
}

FILE *__wrap_proc_open_children(pid_t pid) {
    FILE *file = fmemopen(NULL, 16, "w+");
    if (pid != GONE)
        fprintf(file, "%d ", GONE);
    fseek(file, 0, SEEK_SET);
    return file;
}

int __wrap_proc_open(pid_t pid) {
    host.opened = pid;
    if (host.current == host.odd && host.is_hidden)
        return -1;
    return open("/proc/self", O_RDONLY | O_DIRECTORY);
}

bool __wrap_proc_status_read(int process, struct proc_status *status) {
    *status = (struct proc_status){.real_uid = host.real, .effective_uid = host.effective};
    return process >= 0 && !host.has_no_status;
}

bool __wrap_proc_stat_read(int process, struct proc_stat *status) {
    *status = (struct proc_stat){0};
    return process >= 0 && !host.has_no_stat && host.opened != GONE;
}

bool __wrap_keeper_args_read_label(size_t argc, char *const *argv, struct keeper_label *label) {
    assert_true(argc > 0);
    *label = (struct keeper_label){.harness = argv[0], .id = ""};
    return !host.has_no_label;
}

bool __wrap_report(int kind, const char *text) {
    AUTO_FREE char *copy = text_copy(text);
    assert_true(kind == RECORD_ROW && row_read(copy, &host.last_row));
    host.rows++;
    return true;
}

static int rows_for(uid_t caller, uid_t real, uid_t effective, struct host with) {
    struct error error;
    host = with;
    host.real = real;
    host.effective = effective;
    const struct census census = {.caller = caller, .measures = true};
    return census_of_keepers(&census, &error) ? host.rows : REFUSED;
}

#define rows_with(...) rows_for(CALLER, CALLER, MEMBER, (struct host){__VA_ARGS__})

TEST(a_caller_sees_its_own_keepers_and_no_root_phase) {
    assert_int_equal(rows_with(0), 3);
    assert_int_equal(rows_for(0, CALLER, MEMBER, (struct host){0}), 3);
    assert_int_equal(rows_for(MEMBER, CALLER, MEMBER, (struct host){0}), 0);
    assert_int_equal(rows_for(0, CALLER, 0, (struct host){0}), 0);
    assert_int_equal(rows_for(0, MEMBER, MEMBER, (struct host){0}), 0);
}

TEST(a_run_that_is_ending_or_in_another_namespace_is_left_out) {
    assert_int_equal(rows_with(.odd = 5, .has_ended = true), 2);
    assert_int_equal(rows_with(.odd = 5, .is_elsewhere = true), 2);
    assert_int_equal(rows_with(.has_no_status = true), 0);
    assert_int_equal(rows_with(.has_no_stat = true), 0);
    assert_int_equal(rows_with(.has_no_label = true), 0);
}

TEST(a_process_that_exits_meanwhile_is_not_counted) {
    assert_int_equal(rows_with(0), 3);
    assert_true(host.opened == GONE && host.last_row.processes == 0);
}

TEST(a_run_that_cannot_be_seen_fails_the_whole_list) {
    for (off_t odd = 4; odd <= 6; odd++) {
        assert_int_equal(rows_with(.odd = odd, .is_hidden = true), REFUSED);
        assert_int_equal(rows_with(.odd = odd, .is_unanswered = true), REFUSED);
        assert_int_equal(rows_with(.odd = odd, .is_wide = true), REFUSED);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_caller_sees_its_own_keepers_and_no_root_phase),
        cmocka_unit_test(a_run_that_is_ending_or_in_another_namespace_is_left_out),
        cmocka_unit_test(a_process_that_exits_meanwhile_is_not_counted),
        cmocka_unit_test(a_run_that_cannot_be_seen_fails_the_whole_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
