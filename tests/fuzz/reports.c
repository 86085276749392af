// What a member's process writes on the report pipe. The first byte says how it is cut into writes,
// which must make no difference, and the second sets the limit.
#include "fuzz.h"

#include "lib/base/cleanup.h"
#include "lib/base/io.h"
#include "lib/base/text.h"
#include "lib/output/json.h"
#include "lib/protocol/records.h"

#include <fcntl.h>

static void feed(struct records *records, const uint8_t *data, size_t size, size_t piece) {
    int ends[2];
    REQUIRE(pipe2(ends, O_NONBLOCK) == 0);
    records->fd = ends[0];
    for (size_t at = 0; at < size && records->fd >= 0; at += piece) {
        REQUIRE(write_all(ends[1], data + at, size - at < piece ? size - at : piece));
        records_read(records);
    }
    close(ends[1]);
    records_read(records);
    REQUIRE(records->fd == -1);
}

static void check_records(const struct records *records, const uint8_t *data, size_t size) {
    size_t at = 0;
    for (size_t i = 0; i < records->whole.count; i++) {
        size_t length = strlen(records->whole.items[i]) + 1;
        REQUIRE(at + length <= size && memcmp(data + at, records->whole.items[i], length) == 0);
        at += length;
    }
    REQUIRE(at + records->partial_size <= records->limit);
    REQUIRE(size > records->limit || !memchr(data + at, '\0', size - at));
}

// Whatever was heard must be fit for an event and for a terminal.
static void check_text(const char *text) {
    AUTO_FREE char *escaped = text_escape(text, "");
    json_t *string = json_from_text(text);
    REQUIRE(string && !strpbrk(escaped, "\n\r\x1b"));
    json_decref(string);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_LIST struct list notices = {0};
    struct error error;
    if (size < 2)
        return 0;
    struct records records = {.limit = (size_t)data[1] * 32};
    feed(&records, data + 2, size - 2, (size_t)data[0] * data[0] / 8 + 1);
    check_records(&records, data + 2, size - 2);
    records_collect(&records.whole, RECORD_NOTICE, &notices);
    for (size_t i = 0; i < notices.count; i++)
        check_text(notices.items[i]);
    if (records_error(&records.whole, &error)) {
        int status = error_status(error.code);
        REQUIRE(status >= EXIT_REFUSED || status == EXIT_FILE_FAILED);
        check_text(error.message);
    }
    records_clear(&records);
    return 0;
}
