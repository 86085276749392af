// A target, a newline and a body. A target that is routed goes on unchanged. The outline of a body
// says what jansson says of the whole, so leaving texts out hides nothing.
#include "fuzz.h"

#include "broker/api/call.h"
#include "broker/api/fields.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

static void check_outline(const struct api *api, const char *body, size_t size) {
    const size_t flags = JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL;
    json_auto_t *whole = json_loadb(body, size, flags, NULL);
    if (!json_is_object(whole))
        return;
    json_auto_t *outline = outline_parse(api, body, size);
    REQUIRE(outline && json_object_size(outline) == json_object_size(whole));
    // A type that only starts like a known one may be long, and no provider would take it.
    const char *stored = fields_survey(api, whole).stored;
    REQUIRE(!stored || text_is(stored, "item_reference") || fields_survey(api, outline).stored);
}

static void check_call(const struct api *api, const char *target, const char *body, size_t size) {
    struct call call = {0};
    struct error error;
    if (!call_route(api, target, &call))
        return;
    AUTO_FREE char *sent = call_target(&call);
    REQUIRE(text_is(sent, target) && !strpbrk(sent, "%#\\ ") && !strstr(sent, "/../"));
    if (call_inspect(api, body, size, &call, &error))
        REQUIRE(*call.model && call.most_output > 0 && call.most_input >= call.likely_input);
    check_outline(api, body, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *text = (const char *)data;
    const char *newline = memchr(text, '\n', size);
    if (!newline)
        return 0;
    AUTO_FREE char *target = allocated(strndup(text, (size_t)(newline - text)));
    size_t body_size = size - (size_t)(newline + 1 - text);
    check_call(&api_anthropic, target, newline + 1, body_size);
    check_call(&api_openai, target, newline + 1, body_size);
    check_call(&api_gemini, target, newline + 1, body_size);
    return 0;
}
