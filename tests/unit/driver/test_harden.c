// harden.c with each call that builds the filter failing in turn, on each kind of machine.
#include "unit/unit.h"

#include "driver/filter.h"
#include "driver/harden.h"
#include "lib/base/cleanup.h"

#include <seccomp.h>

static uint32_t machine;
static int calls, failing_call, architectures, rules;
static bool loads_short_of_memory;

static int result(void) {
    return ++calls == failing_call ? -EINVAL : 0;
}

uint32_t __wrap_seccomp_arch_native(void) {
    return machine;
}

scmp_filter_ctx __wrap_seccomp_init(uint32_t action) {
    assert_int_equal(action, SCMP_ACT_ALLOW);
    return result() ? NULL : &machine;
}

int __wrap_seccomp_arch_add(scmp_filter_ctx filter, uint32_t architecture) {
    // A rule applies only to the architectures that came before it.
    assert_true(filter && architecture != machine && rules == 0);
    architectures++;
    return result();
}

int __wrap_seccomp_rule_add(scmp_filter_ctx filter, uint32_t action, ...) {
    assert_true(filter &&
                (action == SCMP_ACT_ERRNO(EPERM) || action == SCMP_ACT_ERRNO(EAFNOSUPPORT)));
    rules++;
    return result();
}

int __wrap_seccomp_load(scmp_filter_ctx filter) {
    assert_non_null(filter);
    if (loads_short_of_memory)
        errno = ENOMEM;
    return result();
}

int __wrap_seccomp_arch_remove(void) {
    return result();
}

void __wrap_seccomp_release(void) {
}

int __wrap_prctl(void) {
    return result();
}

static char *denied[] = {"bpf", "ptrace", NULL};
static struct request request = {.replaces_syscalls = true, .deny_syscalls = {denied, 2}};

static bool attempt(int failing) {
    struct error error;
    calls = architectures = rules = 0;
    failing_call = failing;
    errno = ENOMEM; // left from long before
    return harden(&request, &error);
}

TEST(a_filter_that_lacks_any_part_is_a_refusal) {
    // By the number of other ways into their kernels.
    static const uint32_t machines[] = {SCMP_ARCH_PPC64LE, SCMP_ARCH_AARCH64, SCMP_ARCH_X86_64};
    for (size_t i = 0; i < COUNT(machines); i++) {
        machine = machines[i];
        assert_true(attempt(0));
        assert_int_equal(architectures, i);
        assert_int_equal(rules, 4);
        for (int call = calls; call > 0; call--)
            assert_false(attempt(call));
    }
}

TEST(so_is_one_that_lacks_any_part_of_a_listed_network) {
    request.isolation.network = NETWORK_LISTED;
    assert_true(attempt(0));
    assert_true(rules > 4);
    for (int call = calls; call > 0; call--)
        assert_false(attempt(call));
    request.isolation.network = NETWORK_HOST;
}

TEST(a_cross_build_swaps_the_architecture_or_fails) {
    machine = SCMP_ARCH_X86_64;
    calls = architectures = rules = failing_call = 0;
    assert_non_null(filter_build(SCMP_ARCH_AARCH64, denied, NETWORK_HOST));
    assert_int_equal(architectures, 2);
    assert_int_equal(calls, 1 + 1 + architectures + rules); // the start, and the removal
    for (failing_call = calls; failing_call > 0; failing_call--) {
        calls = rules = 0;
        assert_null(filter_build(SCMP_ARCH_AARCH64, denied, NETWORK_HOST));
    }
}

TEST(a_filter_that_was_made_short_of_memory_is_a_refusal) {
    loads_short_of_memory = true;
    assert_false(attempt(0));
    loads_short_of_memory = false;
}

TEST(the_default_filter_is_loaded_as_it_was_compiled) {
    request.replaces_syscalls = false;
    assert_true(attempt(0));
    assert_int_equal(calls, 2);
    assert_false(attempt(1) || attempt(2));
    request.replaces_syscalls = true;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_filter_that_lacks_any_part_is_a_refusal),
        cmocka_unit_test(so_is_one_that_lacks_any_part_of_a_listed_network),
        cmocka_unit_test(a_cross_build_swaps_the_architecture_or_fails),
        cmocka_unit_test(a_filter_that_was_made_short_of_memory_is_a_refusal),
        cmocka_unit_test(the_default_filter_is_loaded_as_it_was_compiled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
