// A push has one verdict however it is cut into pieces. If it is allowed, a lenient server would
// find no other branch in it; if it is refused, the answer is well formed.
#include "fuzz.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/broker/push.h"

#include <sys/param.h>

#define ALLOWED " refs/heads/agents/alice/"

static size_t packet_size(const char *at) {
    const char digits[] = {at[0], at[1], at[2], at[3], '\0'};
    return strtoul(digits, NULL, 16);
}

// Takes any line before the first flush that starts with an object's name for a command.
static void check_commands(const char *text, size_t size) {
    for (size_t at = 0, length; (length = packet_size(text + at)) > 0; at += length) {
        REQUIRE(length > 4 && at + length + 4 <= size);
        AUTO_FREE char *line = allocated(strndup(text + at + 4, length - 4));
        const char *ref = strstr(line, " refs/");
        if (ref && strspn(line, "0123456789abcdefABCDEF") >= 40)
            REQUIRE(text_starts(ref, ALLOWED) && !strstr(ref, ".."));
    }
}

static void check_answer(struct push *push) {
    const struct push_answer answer = push_answer(push);
    const char *at = answer.body;
    if (!text_is(answer.content_type, PUSH_REPORT_TYPE)) {
        REQUIRE(answer.status == 403 && text_starts(at, "usher: "));
        return;
    }
    for (; !text_is(at, "0000"); at += packet_size(at))
        REQUIRE(strlen(at) > 4 && packet_size(at) > 4 && packet_size(at) < strlen(at));
}

static enum push_verdict judge(const char *text, size_t size, size_t piece) {
    AUTO_LIST struct list patterns = {0};
    list_add(&patterns, "agents/${USER}/*");
    struct push *push = push_new(&patterns, "alice");
    for (size_t at = 0; at < size; at += piece)
        push_feed(push, text + at, MIN(piece, size - at));
    enum push_verdict verdict = push_finish(push);
    if (verdict == PUSH_REFUSED)
        check_answer(push);
    push_free(push);
    return verdict;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *text = (const char *)data;
    enum push_verdict verdict = judge(text, size, size);
    REQUIRE(verdict != PUSH_UNDECIDED && verdict == judge(text, size, 1 + size % 7));
    if (verdict == PUSH_ALLOWED)
        check_commands(text, size);
    return 0;
}
