// An upstream's answer, after a byte that picks the api and the cuts. How it is cut changes neither
// its usage nor its bytes, and the key never comes out.
#include "fuzz.h"

#include "broker/api/meter.h"
#include "broker/proxy/outbox.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <sys/param.h>

#define KEY "sk-sk-ab"

// Writes as many bytes to `out` as there are.
static struct tokens pass(struct meter meter, const char *bytes, size_t size, size_t step,
                          char *out) {
    struct outbox outbox = {0};
    size_t given = 0;
    for (size_t at = 0; at < size; at += step) {
        REQUIRE(meter_feed(&meter, bytes + at, MIN(step, size - at)));
        outbox_add(&outbox, KEY, bytes + at, MIN(step, size - at));
        given += outbox_take(&outbox, out + given, size - given);
    }
    meter_finish(&meter);
    outbox_finish(&outbox);
    REQUIRE(given + outbox_take(&outbox, out + given, size - given) == size);
    meter_clear(&meter);
    outbox_clear(&outbox);
    return meter.tokens;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const struct api *const apis[] = {&api_anthropic, &api_openai, &api_gemini};
    if (size-- < 2)
        return 0;
    const struct meter meter = {.api = apis[data[0] % 3], .is_stream = data[0] % 4 != 3};
    AUTO_FREE char *whole_out = allocated(malloc(size));
    AUTO_FREE char *cut_out = allocated(malloc(size));
    struct tokens whole = pass(meter, (const char *)data + 1, size, size, whole_out);
    struct tokens cut = pass(meter, (const char *)data + 1, size, data[0] / 4U + 1, cut_out);
    for (enum token_kind kind = 0; kind < TOKEN_KINDS; kind++)
        REQUIRE(whole.of[kind] == cut.of[kind] && whole.of[kind] >= 0);
    REQUIRE(memcmp(whole_out, cut_out, size) == 0 && !memmem(cut_out, size, KEY, strlen(KEY)));
    return 0;
}
