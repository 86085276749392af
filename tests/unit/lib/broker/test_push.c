#include "unit/unit.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/broker/push.h"

#define ZERO "0000000000000000000000000000000000000000"
#define OBJECT "0123456789abcdef0123456789abcdef01234567"
#define LONG_OBJECT OBJECT "0123456789abcdef01234567"
#define SET(ref) ZERO " " OBJECT " " ref
#define OWN SET("refs/heads/agents/alice/a/b")
#define MAIN SET("refs/heads/main")
#define CERT "push-cert~ report-status|certificate version 0.1\n|pusher a\n|nonce 1\n|"
#define BEGIN "-----BEGIN PGP SIGNATURE-----\n"
#define SIGNED "|" BEGIN "|\n|AAAA\n|-----END PGP SIGNATURE-----\n|push-cert-end\n"

// Each "|" ends a packet, an empty one is a flush, and "~" is a NUL. Feeds a byte at a time.
static struct push *feed(const char *member, const char *packets) {
    static char *patterns[] = {"agents/${USER}/*", "shared", NULL};
    struct push *push = push_new(&(struct list){.items = patterns, .count = 2}, member);
    for (const char *end; (end = strchr(packets, '|')); packets = end + 1) {
        int size = (int)(end - packets);
        AUTO_FREE char *packet =
            text_format("%04x%.*s", size > 0 ? (unsigned)size + 4 : 0, size, packets);
        for (const char *at = packet; *at; at++)
            push_feed(push, *at == '~' ? "" : at, 1);
    }
    push_feed(push, packets, strlen(packets));
    return push;
}

static void assert_verdict(const char *member, const char *packets, enum push_verdict expected) {
    struct push *push = feed(member, packets);
    if (push_finish(push) != expected)
        fail_msg("the wrong verdict for %s", packets);
    push_free(push);
}

static const char *const allowed[] = {
    "|",
    OWN "||PACK",
    OWN "~ report-status agent=git/2|" SET("refs/heads/shared\n") "||",
    OBJECT " " ZERO " refs/heads/agents/alice/a||",
    LONG_OBJECT " " LONG_OBJECT " refs/heads/shared~ object-format=sha256||",
    "shallow " OBJECT "\n|shallow " OBJECT "|" OWN "~||",
    OWN "~ push-options||ci.skip||",
    CERT "\n|" OWN "\n" SIGNED "||PACK",
};

static const char *const refused[] = {
    "",
    MAIN "||",
    OWN "|" MAIN "||",
    OWN "|" OBJECT " " ZERO " refs/heads/agents/bob/a||",
    SET("refs/tags/shared") "||",
    SET("refs/for/shared") "||",
    SET("shared") "||",
    SET("refs/heads/shared2") "||",
    SET("refs/heads/agents/alice") "||",
    SET("refs/heads/agents/alice/../../main") "||",
    SET("refs/heads/agents/alice/a refs/heads/main") "||",
    SET("") "||",
    OWN "\n" MAIN "||",
    OWN "~\n" MAIN "||",
    OWN "|" OWN "~" MAIN "||",
    OWN "|",
    OWN "|0001",
    OWN "|0004",
    OWN "|+030",
    OWN "|ffff",
    "|" MAIN "||",
    "|0",
    "version 2|" OWN "||",
    "shallow " MAIN "|" OWN "||",
    OWN "~ push-options||merge_request.auto_merge||",
    OWN "|" OWN "~ push-options||merge_request.auto_merge||",
    CERT "\n|" MAIN "\n" SIGNED "||",
    CERT "push-option a\n|\n|" OWN "\n" SIGNED "||",
    CERT MAIN "\n|\n|" OWN "\n" SIGNED "||",
    CERT "\n|" OWN "\n" SIGNED "|" MAIN "||",
    CERT "\n|" OWN "\n|" BEGIN "|" MAIN "\n" SIGNED "||",
    CERT "\n|" SET("refs/heads/shared") "|" OWN "\n" SIGNED "||",
    CERT "\n|" OWN "\n||",
    OWN "|" CERT "\n|" MAIN "\n" SIGNED "||",
};

TEST(only_the_members_branches_pass) {
    for (size_t i = 0; i < COUNT(allowed); i++)
        assert_verdict("alice", allowed[i], PUSH_ALLOWED);
    for (size_t i = 0; i < COUNT(refused); i++)
        assert_verdict("alice", refused[i], PUSH_REFUSED);
}

TEST(a_members_name_is_no_pattern) {
    assert_verdict("a*", OWN "||", PUSH_REFUSED);
    assert_verdict("alic?", OWN "||", PUSH_REFUSED);
}

TEST(the_verdict_comes_before_the_pack_and_within_a_bound) {
    static const char command[] = "0071" OWN;
    struct push *push = feed("alice", OWN "|");
    size_t fed = 0;
    assert_int_equal(strlen(command), 0x71);
    while (push_feed(push, command, strlen(command)) == PUSH_UNDECIDED)
        fed += strlen(command);
    assert_in_range(fed, PUSH_MAX_COMMANDS - 3 * strlen(command), PUSH_MAX_COMMANDS);
    assert_contains(push_answer(push).body, "too many refs");
    push_free(push);
    push = feed("alice", OWN "|");
    assert_int_equal(push_feed(push, "0000", 4), PUSH_ALLOWED);
    push_free(push);
}

TEST(a_refusal_has_the_form_that_was_asked_for) {
    static const char *const forms[][2] = {
        {OWN "~ report-status|" MAIN "||", "000eunpack ok\n"},
        {OWN "~ report-status-v2 side-band-64k|" MAIN "||", "\001000eunpack ok\n"},
        {OWN "|" MAIN "||", "usher: alice"},
    };
    for (size_t i = 0; i < COUNT(forms); i++) {
        struct push *push = feed("alice", forms[i][0]);
        const char *body = push_answer(push).body;
        assert_true(text_starts(body + (i == 1 ? 4 : 0), forms[i][1]));
        assert_contains(body, "may push only to the branches agents/alice/* shared;");
        push_free(push);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_members_branches_pass),
        cmocka_unit_test(a_members_name_is_no_pattern),
        cmocka_unit_test(the_verdict_comes_before_the_pack_and_within_a_bound),
        cmocka_unit_test(a_refusal_has_the_form_that_was_asked_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
