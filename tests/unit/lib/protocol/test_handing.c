// What goes over the channel for --pass-fd and --give.
#include "unit/unit.h"

#include "lib/protocol/handing.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static int channel[2];
static struct handing received;
static struct error error;

static int open_channel(void **state) {
    (void)state;
    received = (struct handing){0};
    return socketpair(AF_UNIX, SOCK_SEQPACKET, 0, channel);
}

static int close_channel(void **state) {
    (void)state;
    handing_close(&received);
    for (size_t i = 0; i < received.given_count; i++)
        free(received.given[i].path);
    close(channel[0]);
    return close(channel[1]);
}

static bool send_descriptor(int number) {
    struct handing sent = {.passed = {{open("/dev/null", O_RDONLY), number}}, .passed_count = 1};
    return handing_send(channel[0], &sent, &error);
}

static bool send_file(void) {
    struct handing sent = {.given = {{open("/dev/null", O_RDONLY), "a/b", true}}, .given_count = 1};
    return handing_send(channel[0], &sent, &error);
}

static void assert_refused(void) {
    assert_false(handing_receive(channel[1], &received, &error));
    assert_contains(error.message, "not usher's");
}

TEST(items_arrive_close_on_exec) {
    assert_true(send_descriptor(7));
    assert_true(send_file());
    assert_true(handing_receive(channel[1], &received, &error));
    assert_int_equal(received.passed_count, 1);
    assert_int_equal(received.passed[0].number, 7);
    assert_int_equal(fcntl(received.passed[0].fd, F_GETFD), FD_CLOEXEC);
    assert_int_equal(received.given_count, 1);
    assert_string_equal(received.given[0].path, "a/b");
    assert_true(received.given[0].is_executable);
}

TEST(stdio_is_refused) {
    assert_true(send_descriptor(STDERR_FILENO));
    assert_refused();
}

TEST(too_many_descriptors_are_refused) {
    for (int i = 0; i <= MAX_PASSED_FDS; i++)
        assert_true(send_descriptor(3 + i));
    assert_refused();
    assert_int_equal(received.passed_count, MAX_PASSED_FDS);
}

TEST(too_many_files_are_refused) {
    for (int i = 0; i <= MAX_GIVEN_FILES; i++)
        assert_true(send_file());
    assert_refused();
    assert_int_equal(received.given_count, MAX_GIVEN_FILES);
}

TEST(a_full_channel_fails_and_does_not_wait) {
    while (send_file())
        continue;
    assert_contains(error.message, "name fewer");
}

#define WITH_CHANNEL(test) cmocka_unit_test_setup_teardown(test, open_channel, close_channel)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_CHANNEL(items_arrive_close_on_exec),
        WITH_CHANNEL(stdio_is_refused),
        WITH_CHANNEL(too_many_descriptors_are_refused),
        WITH_CHANNEL(too_many_files_are_refused),
        WITH_CHANNEL(a_full_channel_fails_and_does_not_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
