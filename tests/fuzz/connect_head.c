// A CONNECT's head ends in the same place, with the same target, however its bytes arrive.
#include "fuzz.h"

#include "broker/front/connect_head.h"
#include "lib/base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *bytes = (const char *)data;
    struct connect_head whole = {0};
    struct connect_head split = {0};
    size_t taken = connect_head_feed(&whole, bytes, size);
    size_t taken_singly = 0;
    for (size_t i = 0; i < size; i++)
        taken_singly += connect_head_feed(&split, bytes + i, 1);
    REQUIRE(taken == taken_singly && taken <= CONNECT_HEAD_LARGEST);
    REQUIRE(whole.state == split.state);
    REQUIRE(whole.state != CONNECT_PARTIAL || taken == size);
    if (whole.state == CONNECT_WHOLE) {
        REQUIRE(connect_head_begins(bytes, size) && bytes[taken - 1] == '\n');
        REQUIRE(text_is(whole.target, split.target));
        REQUIRE(*whole.target && !strpbrk(whole.target, " \r\n"));
    }
    connect_head_clear(&whole);
    connect_head_clear(&split);
    return 0;
}
