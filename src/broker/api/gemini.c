// Google's Gemini API.
#include "broker/api/api.h"

#include "lib/base/text.h"

#include <microhttpd.h>

#define TOKENS_AROUND_CALL 6 // what a call of a tool costs besides its name and arguments

static const struct route routes[] = {
    {"POST", "/v1beta/models/*:generateContent", false, NULL},
    {"POST", "/v1beta/models/*:streamGenerateContent?alt=sse", false, NULL},
    {0},
};

static const struct mark marks[] = {
    {"cachedContent", NULL, MEANS_STORED},
    {"fileData", NULL, MEANS_STORED},
    {"fileSearch", NULL, MEANS_STORED},
    {"retrieval", NULL, MEANS_STORED},
    {"args", NULL, MEANS_DATA},
    {"parameters", NULL, MEANS_DATA},
    {"parametersJsonSchema", NULL, MEANS_DATA},
    {"response", NULL, MEANS_DATA},
    {"responseSchema", NULL, MEANS_DATA},
    {"responseJsonSchema", NULL, MEANS_DATA},
    {"thoughtSignature", NULL, MEANS_OPAQUE},
    {"mimeType", "image/", MEANS_PICTURE},
    {"mimeType", "application/pdf", MEANS_DOCUMENT},
    {"mimeType", "audio/", MEANS_DOCUMENT},
    {"mimeType", "video/", MEANS_DOCUMENT},
    {"googleSearch", NULL, MEANS_TOOL},
    {"urlContext", NULL, MEANS_TOOL},
    {"codeExecution", NULL, MEANS_TOOL},
    {0},
};

static const struct known_tool known_tools[] = {
    {"functionDeclarations", 0},
    {"codeExecution", 0},
    {"computerUse", 0},
    {"googleSearch", PROVIDER_WEB_SEARCH},
    {"googleSearchRetrieval", PROVIDER_WEB_SEARCH},
    {"enterpriseWebSearch", PROVIDER_WEB_SEARCH},
    {"googleMaps", PROVIDER_WEB_SEARCH},
    {"urlContext", PROVIDER_WEB_FETCH},
    {"mcpServers", PROVIDER_MCP},
    {0},
};

static void read_tiers(const json_t *object, unsigned *tiers) {
    usage_read_tier(object, "serviceTier", "priority", TIER_PRIORITY, tiers);
    usage_read_tier(object, "serviceTier", "flex", TIER_FLEX, tiers);
}

// Each event has all the counts so far, and leaves out those that are zero.
static void read_usage(const json_t *stated, struct answer_state *answer) {
    struct tokens *tokens = &answer->usage.whole.tokens;
    long long prompt = -1;
    long long for_tools = 0;
    long long cached = 0;
    long long written = 0;
    long long thought = 0;
    usage_read_count(stated, "promptTokenCount", &prompt);
    if (prompt < 0)
        return;
    usage_read_count(stated, "toolUsePromptTokenCount", &for_tools);
    usage_read_count(stated, "cachedContentTokenCount", &cached);
    usage_read_count(stated, "candidatesTokenCount", &written);
    usage_read_count(stated, "thoughtsTokenCount", &thought);
    usage_split_input(prompt + for_tools, cached, 0, tokens);
    tokens->of[TOKENS_OUTPUT] = written + thought;
    read_tiers(stated, &answer->usage.tiers);
    // Some events state the input alone.
    answer_reach(answer, written + thought > 0 ? USAGE_SO_FAR : USAGE_BEGUN);
}

// Its arguments come whole, or in pieces that each say where they belong.
static void read_call(json_t *call, struct answer_state *answer) {
    json_t *pieces = json_object_get(call, "partialArgs");
    json_t *name = json_object_get(call, "name");
    if (name)
        answer->open_block += TOKENS_AROUND_CALL + tokens_in_value(name);
    answer->open_block += tokens_in_value(json_object_get(call, "args"));
    for (size_t i = 0; i < json_array_size(pieces); i++)
        answer->open_block +=
            1 + tokens_in_value(json_object_get(json_array_get(pieces, i), "stringValue"));
}

static void read_candidate(json_t *candidate, struct answer_state *answer) {
    json_t *parts = json_object_get(json_object_get(candidate, "content"), "parts");
    json_t *grounding = json_object_get(candidate, "groundingMetadata");
    size_t searches = json_array_size(json_object_get(grounding, "webSearchQueries"));
    if (searches > 0)
        answer->usage.uses[TOOL_WEB_SEARCH] = (long long)searches;
    for (size_t i = 0; i < json_array_size(parts); i++) {
        json_t *part = json_array_get(parts, i);
        json_t *code = json_object_get(part, "executableCode");
        answer_add_delta(answer, json_object_get(part, "text"));
        answer_add_delta(answer, json_object_get(code, "code"));
        read_call(json_object_get(part, "functionCall"), answer);
        if (code)
            answer->fetches++;
    }
}

// Google refuses a key with the status 400.
static void read_error(const json_t *error, struct answer_state *answer) {
    const json_t *details = json_object_get(error, "details");
    answer->has_failed = true;
    for (size_t i = 0; i < json_array_size(details); i++)
        if (text_starts(answer_text(json_array_get(details, i), "reason"), "API_KEY_"))
            answer->rejects_key = true;
}

static void read_event(json_t *event, struct answer_state *answer) {
    json_t *candidates = json_object_get(event, "candidates");
    const json_t *error = json_object_get(event, "error");
    bool is_last = *answer_text(json_array_get(candidates, 0), "finishReason") != '\0';
    usage_read_model(json_object_get(event, "modelVersion"), answer->usage.whole.model);
    for (size_t i = 0; i < json_array_size(candidates); i++)
        read_candidate(json_array_get(candidates, i), answer);
    read_usage(json_object_get(event, "usageMetadata"), answer);
    // An answer can end with no output at all.
    if (is_last && answer->progress == USAGE_BEGUN && answer->open_block == 0)
        answer_reach(answer, USAGE_SO_FAR);
    if (json_is_object(error))
        read_error(error, answer);
}

static const char *status_name(unsigned status) {
    switch (status) {
    case MHD_HTTP_UNAUTHORIZED:
        return "UNAUTHENTICATED";
    case MHD_HTTP_PAYMENT_REQUIRED:
        return "FAILED_PRECONDITION";
    case MHD_HTTP_FORBIDDEN:
        return "PERMISSION_DENIED";
    case MHD_HTTP_NOT_FOUND:
        return "NOT_FOUND";
    case MHD_HTTP_TOO_MANY_REQUESTS:
        return "RESOURCE_EXHAUSTED";
    default:
        return status < MHD_HTTP_INTERNAL_SERVER_ERROR ? "INVALID_ARGUMENT" : "UNAVAILABLE";
    }
}

static json_t *error_body(unsigned status, json_t *message) {
    return json_pack("{s:{s:i, s:o, s:s}}", "error", "code", (int)status, "message", message,
                     "status", status_name(status));
}

const struct api api_gemini = {
    .name = "gemini",
    .routes = routes,
    .marks = marks,
    .known_tools = known_tools,
    .names_tools_by_field = true,
    .conversation = "contents",
    .thinks_in_silence = true,
    .settings = "generationConfig",
    .max_output = "maxOutputTokens",
    .choices = "candidateCount",
    .read_tiers = read_tiers,
    .read_event = read_event,
    .spent_status = MHD_HTTP_PAYMENT_REQUIRED,
    .error_body = error_body,
};
