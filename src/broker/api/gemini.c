// Google's Gemini API.
#include "broker/api/api.h"

#include <microhttpd.h>

static const struct route routes[] = {
    {"/v1beta/models/*:generateContent", false},
    {"/v1beta/models/*:streamGenerateContent?alt=sse", false},
    {0},
};

static const struct mark marks[] = {
    {"cachedContent", NULL, MEANS_STORED, 0},
    {"fileData", NULL, MEANS_STORED, 0},
    {"fileSearch", NULL, MEANS_STORED, 0},
    {"retrieval", NULL, MEANS_STORED, 0},
    {"args", NULL, MEANS_DATA, 0},
    {"parameters", NULL, MEANS_DATA, 0},
    {"parametersJsonSchema", NULL, MEANS_DATA, 0},
    {"response", NULL, MEANS_DATA, 0},
    {"responseSchema", NULL, MEANS_DATA, 0},
    {"responseJsonSchema", NULL, MEANS_DATA, 0},
    {"inlineData", NULL, MEANS_MORE, MORE_FOR_DOCUMENT},
    {"googleSearch", NULL, MEANS_MORE, MORE_FOR_SERVER_TOOL},
    {"urlContext", NULL, MEANS_MORE, MORE_FOR_SERVER_TOOL},
    {"codeExecution", NULL, MEANS_MORE, MORE_FOR_SERVER_TOOL},
    {0},
};

// Each event has all the counts so far, and leaves out those that are zero.
static enum progress read_usage(const json_t *event, struct tokens *tokens) {
    const json_t *usage = json_object_get(event, "usageMetadata");
    long long prompt = -1;
    long long for_tools = 0;
    long long cached = 0;
    long long written = 0;
    long long thought = 0;
    api_read_count(usage, "promptTokenCount", &prompt);
    if (prompt < 0)
        return USAGE_UNKNOWN;
    api_read_count(usage, "toolUsePromptTokenCount", &for_tools);
    api_read_count(usage, "cachedContentTokenCount", &cached);
    api_read_count(usage, "candidatesTokenCount", &written);
    api_read_count(usage, "thoughtsTokenCount", &thought);
    api_split_input(prompt + for_tools, cached, tokens);
    tokens->of[TOKENS_OUTPUT] = written + thought;
    return USAGE_WHOLE;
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
    .key_header = "x-goog-api-key: ",
    .routes = routes,
    .marks = marks,
    .settings = "generationConfig",
    .max_output = "maxOutputTokens",
    .choices = "candidateCount",
    .read_usage = read_usage,
    .spent_status = MHD_HTTP_PAYMENT_REQUIRED,
    .error_body = error_body,
};
