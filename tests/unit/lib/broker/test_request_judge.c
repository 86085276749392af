#include "unit/unit.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/broker/request_judge.h"

#define CONFIG                                                                                     \
    "[service wide]\nmembers = alice\nread = https://h/pub/ https://h/@acme/ https://h/exact\n"    \
    "write = https://h/rw/\n"                                                                      \
    "[service git]\nmembers = alice\nread = https://h/pub/acme/ https://h/one/site.git\n"          \
    "write = https://h/api/*/pulls https://h/v4/a%2Fb/\npush = x\n"                                \
    "[service theirs]\nmembers = bob\nread = https://h/bob/\n"

#define FETCH "Content-Type application/x-git-upload-pack-request"
#define PUSH "Content-Type application/x-git-receive-pack-request"

// A request is its method, its target, and then each header's name and value. The outcome is the
// service's name, "-" for none, and the target that is sent; or else a part of the refusal.
static void assert_outcome(enum network network, const char *words, const char *expected) {
    AUTO_BROKER_CONFIG struct broker_config config = {0};
    AUTO_PERMITS struct permits permits = {0};
    AUTO_LIST struct list headers = {0};
    AUTO_FREE char *copy = text_copy(words);
    struct account alice = {.name = "alice", .uid = 1000};
    const struct host host = {.name = "h", .port = PORT_HTTPS};
    struct judged_request request = {.host = &host, .headers = &headers};
    struct error error;
    assert_true(broker_config_parse("f", CONFIG, strlen(CONFIG), &config, &error));
    assert_true(permits_find(&config, &alice, network, &permits, &error));
    char *rest = copy;
    request.method = strsep(&rest, " ");
    request.target = strsep(&rest, " ");
    while (rest)
        list_add(&headers, strsep(&rest, " "));
    request.has_body = list_has(&headers, "Content-Type");
    AUTO_JUDGEMENT struct judgement judgement = request_judge(&permits, &request);
    if (judgement.kind == JUDGED_REFUSED) {
        if (!strstr(judgement.refusal.message, expected))
            fail_msg("%s: %s", words, judgement.refusal.message);
        return;
    }
    AUTO_FREE char *outcome =
        text_format("%s %s%s", judgement.service ? judgement.service->name : "-",
                    judgement.url + strlen("https://h"),
                    judgement.kind == JUDGED_PUSH ? " if the refs are" : "");
    assert_string_equal(outcome, expected);
}

static const char *const requests[][2] = {
    {"GET /pub/", "wide /pub/"},
    {"HEAD /pub/a?b=../%zz Host H.:443", "wide /pub/a?b=../%zz"},
    {"GET /%70ub/%7e%2b+\"\u00e4%", "wide /pub/~%2B+%22%C3%A4%25"},
    {"GET /pub/a...b/.c", "wide /pub/a...b/.c"},
    {"GET /pub/acme/x", "git /pub/acme/x"},
    {"GET /exact?x", "wide /exact?x"},
    {"GET /exact/", "alice may not read https://h/exact/; ask an admin"},
    {"GET /pub", "may not read"},
    {"GET /public/", "may not read"},
    {"GET /PUB/", "may not read"},
    {"GET //pub/", "may not read"},
    {"GET /bob/", "may not read"},
    {"GET /pub/a Host other", "names another host"},
    {"GET https://other/pub/", "no / at its start"},
    {"get /pub/", "in capitals"},

    {"GET /pub/../bob/", "a segment of dots"},
    {"GET /pub/%2E%2e/bob/", "a segment of dots"},
    {"GET /pub/..%2fbob/", "a segment of dots"},
    {"GET /pub/a%2F..", "a segment of dots"},
    {"GET /pub/..%20/bob/", "a segment of dots"},
    {"GET /pub/%252e%252e/bob/", "an escape inside"},
    {"GET /pub/%%32%65%%32%65/bob/", "an escape inside"},
    {"GET /pub/%u002e%u002e/bob/", "an escape inside"},
    {"GET /pub/..;/bob/", "one of the characters"},
    {"GET /pub/..\\bob/", "one of the characters"},
    {"GET /pub/..%5cbob/", "one of the characters"},
    {"GET /pub/%c0%ae%c0%ae/bob/", "not UTF-8"},
    {"GET /pub/a%00/../../bob", "a control character"},
    {"GET /pub/a%0d%0a", "a control character"},
    {"GET /pub%2Fa", "may not read"},
    {"GET /pub/a%2fb", "wide /pub/a%2Fb"},
    {"GET /@acme%2fpackage", "wide /@acme%2Fpackage"},
    {"GET /%40acme/package", "wide /%40acme/package"},
    {"PUT /v4/a%2fb/c", "git /v4/a%2Fb/c"},
    {"PUT /v4/a/b/c", "may not write"},

    {"GET /pub/a Content-Type text/plain", "may not write to https://h/pub/a"},
    {"GET /pub/a?x&%5Fmethod=DELETE", "a second method"},
    {"DELETE /pub/a", "may not write"},
    {"POST /api/a/pulls", "git /api/a/pulls"},
    {"GET /api/a/pulls", "git /api/a/pulls"},
    {"POST /api//pulls", "may not write"},
    {"POST /api/a/b/pulls", "may not write"},
    {"POST /api/a%2Fmerges/pulls", "may not write"},
    {"POST /api/a%3F/pulls", "one of the characters"},
    {"PUT /api/a/pulls/1/merge", "may not write"},
    {"TRACE /rw/a", "no service allows"},
    {"MOVE /rw/a", "no service allows"},

    {"GET /one/site/info/refs?service=git-upload-pack",
     "git /one/site/info/refs?service=git-upload-pack"},
    {"POST /one/site.git/git-upload-pack " FETCH, "git /one/site.git/git-upload-pack"},
    {"POST /one/site2/git-upload-pack " FETCH, "may not read https://h/one/site2;"},
    {"POST /pub/a/git-upload-pack Content-Type application/json", "may not write"},
    {"POST /pub/a/git-upload-pack?b " FETCH, "may not write"},
    {"GET /one/site/info/refs?service=git-receive-pack",
     "git /one/site/info/refs?service=git-receive-pack"},
    {"POST /one/site/git%2dreceive-pack " PUSH, "git /one/site/git-receive-pack if the refs are"},
    {"POST /one/site/git-receive-pack " PUSH " content-encoding gzip", "a compressed push"},
    {"GET /pub/a/info/refs?service=git-receive-pack", "may not push to https://h/pub/a;"},
    {"POST /rw/a/git-receive-pack " PUSH, "may not push"},
    {"POST /rw/a/git-receive-pack", "no push as git sends one"},
    {"POST /rw/a/git-receive-pack/ " PUSH, "no push as git sends one"},
    {"POST /rw/a/git-receive-pack?x " PUSH, "no push as git sends one"},
    {"POST /rw/a%2FGIT-receive-pack " PUSH, "no push as git sends one"},
    {"POST /rw/a?service=git-receive-pack " PUSH, "no push as git sends one"},
    {"PUT /rw/a.git/refs/heads/main", "no push as git sends one"},
    {"POST /rw/a.git/info/lfs/objects/batch", "wide /rw/a.git/info/lfs/objects/batch"},
};

TEST(each_request_has_its_outcome) {
    for (size_t i = 0; i < COUNT(requests); i++)
        assert_outcome(NETWORK_LISTED, requests[i][0], requests[i][1]);
}

TEST(an_open_network_has_the_rest_of_the_host_with_no_key) {
    assert_outcome(NETWORK_OPEN, "POST /bob/a", "- /bob/a");
    assert_outcome(NETWORK_OPEN, "GET /pub/a", "wide /pub/a");
    assert_outcome(NETWORK_OPEN, "POST /pub/a", "may not write");
    assert_outcome(NETWORK_OPEN, "GET /bob/../pub/a", "a segment of dots");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_request_has_its_outcome),
        cmocka_unit_test(an_open_network_has_the_rest_of_the_host_with_no_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
