// Any stored line can be read or is skipped. And whatever a member calls a host or a run, it stays
// in its own field of one line.
#include "fuzz.h"

#include "broker/traffic/line.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

static void check_round_trip(const char *text) {
    const struct traffic_row row = {
        .member = "alice", .request_id = text, .host = text, .method = text, .received = 7};
    AUTO_FREE char *line = traffic_line_write(&row);
    struct traffic_row again;
    REQUIRE(strrchr(line, '\n') == line);
    REQUIRE(traffic_line_read(line + 1, &again));
    REQUIRE(text_is(again.member, "alice") && !again.service && again.received == 7);
    REQUIRE(text_is(again.request_id ? again.request_id : "", text));
    REQUIRE(!again.host || (strlen(again.host) <= 255 && !strpbrk(again.host, "@/?#")));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = allocated(strndup((const char *)data, size));
    struct traffic_row row;
    check_round_trip(text);
    if (traffic_line_read(text, &row))
        REQUIRE(*row.member);
    return 0;
}
