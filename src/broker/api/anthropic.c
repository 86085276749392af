// Anthropic's Messages API.
#include "broker/api/api.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <microhttpd.h>
#include <sys/param.h>

#define TOKENS_AROUND_CALL 30 // what a call of a tool costs besides its arguments

static const struct route routes[] = {
    {"POST", "/v1/messages", false, NULL},
    {"POST", "/v1/messages?beta=true", false, NULL},
    {"POST", "/v1/messages/count_tokens", true, NULL},
    {"POST", "/v1/messages/count_tokens?beta=true", true, NULL},
    {0},
};

static const struct mark marks[] = {
    {"file_id", NULL, MEANS_STORED},
    {"container", NULL, MEANS_STORED},
    {"thread", NULL, MEANS_STORED},
    {"input", NULL, MEANS_DATA},
    {"input_examples", NULL, MEANS_DATA},
    {"input_schema", NULL, MEANS_DATA},
    {"schema", NULL, MEANS_DATA},
    {"signature", NULL, MEANS_OPAQUE},
    {"type", "image", MEANS_PICTURE},
    {"type", "document", MEANS_DOCUMENT},
    {"type", "web_search_2", MEANS_TOOL},
    {"type", "web_fetch_2", MEANS_TOOL},
    {"type", "code_execution_2", MEANS_TOOL},
    {"type", "advisor_2", MEANS_TOOL},
    {"mcp_servers", NULL, MEANS_TOOL},
    {0},
};

static const struct known_tool known_tools[] = {
    {"custom", 0},
    {"tool_reference", 0},
    {"advisor_2*", 0},
    {"bash_2*", 0},
    {"browser_toolset_20260801", 0},
    {"computer_2*", 0},
    {"computer_toolset_20260801", 0},
    {"memory_2*", 0},
    {"text_editor_2*", 0},
    {"tool_search_tool_*", 0},
    {"wait_2*", 0},
    {"code_execution_2025*", 0},
    {"code_execution_20260120", 0},
    {"code_execution_20260521", 0},
    {"code_execution_*", PROVIDER_CODE},
    {"web_search_*", PROVIDER_WEB_SEARCH},
    {"web_fetch_*", PROVIDER_WEB_FETCH},
    {"mcp_toolset", PROVIDER_MCP},
    {0},
};

static void read_tiers(const json_t *object, unsigned *tiers) {
    usage_read_tier(object, "speed", "fast", TIER_FAST, tiers);
    usage_read_tier(object, "service_tier", "priority", TIER_PRIORITY, tiers);
    usage_read_tier(object, "inference_geo", "us", TIER_US_ONLY, tiers);
}

// An event may leave out a count that has not changed.
static void read_counts(const json_t *usage, struct tokens *tokens) {
    long long for_an_hour = tokens->of[TOKENS_CACHE_WRITE_1H];
    long long written = tokens->of[TOKENS_CACHE_WRITE] + for_an_hour;
    usage_read_count(usage, "input_tokens", &tokens->of[TOKENS_INPUT]);
    usage_read_count(usage, "output_tokens", &tokens->of[TOKENS_OUTPUT]);
    usage_read_count(usage, "cache_read_input_tokens", &tokens->of[TOKENS_CACHE_READ]);
    usage_read_count(usage, "cache_creation_input_tokens", &written);
    const json_t *by_lifetime = json_object_get(usage, "cache_creation");
    usage_read_count(by_lifetime, "ephemeral_1h_input_tokens", &for_an_hour);
    tokens->of[TOKENS_CACHE_WRITE_1H] = MIN(for_an_hour, written);
    tokens->of[TOKENS_CACHE_WRITE] = written - tokens->of[TOKENS_CACHE_WRITE_1H];
}

// The counts at the top leave out a compaction, an advisor and a model that declined.
static void read_iterations(const json_t *iterations, struct usage *usage) {
    if (json_array_size(iterations) == 0)
        return;
    free(usage->passes);
    usage->pass_count = json_array_size(iterations);
    usage->passes = allocated(calloc(usage->pass_count, sizeof *usage->passes));
    for (size_t i = 0; i < usage->pass_count; i++) {
        const json_t *iteration = json_array_get(iterations, i);
        read_counts(iteration, &usage->passes[i].tokens);
        usage_read_model(json_object_get(iteration, "model"), usage->passes[i].model);
    }
}

static void read_usage(const json_t *stated, enum progress progress, struct answer_state *answer) {
    struct usage *usage = &answer->usage;
    if (!json_is_object(stated))
        return;
    read_counts(stated, &usage->whole.tokens);
    read_iterations(json_object_get(stated, "iterations"), usage);
    read_tiers(stated, &usage->tiers);
    usage_read_count(json_object_get(stated, "server_tool_use"), "web_search_requests",
                     &usage->uses[TOOL_WEB_SEARCH]);
    answer_reach(answer, progress);
}

// In a stream a block begins empty. In a plain answer it is whole.
static void begin_block(json_t *block, struct answer_state *answer) {
    const char *type = answer_text(block, "type");
    bool is_the_providers = text_is(type, "server_tool_use") || text_is(type, "mcp_tool_use");
    answer_begin_block(answer, strstr(type, "thinking") != NULL);
    answer_add_delta(answer, json_object_get(block, "text"));
    answer_add_delta(answer, json_object_get(block, "thinking"));
    if (is_the_providers || text_is(type, "tool_use"))
        answer->open_block += TOKENS_AROUND_CALL + tokens_in_value(json_object_get(block, "input"));
    if (is_the_providers)
        answer->fetches++;
    if (is_the_providers && text_is(answer_text(block, "name"), "web_search"))
        answer->usage.uses[TOOL_WEB_SEARCH]++;
}

static void read_message(json_t *message, enum progress progress, struct answer_state *answer) {
    json_t *content = json_object_get(message, "content");
    usage_read_model(json_object_get(message, "model"), answer->usage.whole.model);
    for (size_t i = 0; i < json_array_size(content); i++)
        begin_block(json_array_get(content, i), answer);
    answer_end_block(answer, 0);
    // A stream's first event can have the whole message, and then no message_delta follows.
    if (*answer_text(message, "stop_reason"))
        progress = USAGE_SO_FAR;
    read_usage(json_object_get(message, "usage"), progress, answer);
}

static void read_delta(json_t *delta, struct answer_state *answer) {
    static const char *const written[] = {"text", "partial_json", "thinking", "content"};
    for (size_t i = 0; i < COUNT(written); i++)
        answer_add_delta(answer, json_object_get(delta, written[i]));
}

static void read_event(json_t *event, struct answer_state *answer) {
    const char *type = answer_text(event, "type");
    if (text_is(type, "content_block_delta"))
        read_delta(json_object_get(event, "delta"), answer);
    else if (text_is(type, "content_block_start"))
        begin_block(json_object_get(event, "content_block"), answer);
    else if (text_is(type, "content_block_stop"))
        answer_end_block(answer, 0);
    else if (text_is(type, "message_start"))
        read_message(json_object_get(event, "message"), USAGE_BEGUN, answer);
    else if (text_is(type, "message_stop") && answer->progress == USAGE_SO_FAR)
        answer_reach(answer, USAGE_FINAL);
    else if (text_is(type, "error"))
        answer->has_failed = true;
    else // message_delta, or a plain answer
        read_message(event, USAGE_SO_FAR, answer);
}

static const char *error_type(unsigned status) {
    switch (status) {
    case MHD_HTTP_UNAUTHORIZED:
        return "authentication_error";
    case MHD_HTTP_PAYMENT_REQUIRED:
        return "billing_error";
    case MHD_HTTP_FORBIDDEN:
        return "permission_error";
    case MHD_HTTP_NOT_FOUND:
        return "not_found_error";
    case MHD_HTTP_TOO_MANY_REQUESTS:
        return "rate_limit_error";
    default:
        return status < MHD_HTTP_INTERNAL_SERVER_ERROR ? "invalid_request_error" : "api_error";
    }
}

static json_t *error_body(unsigned status, json_t *message) {
    return json_pack("{s:s, s:{s:s, s:o}}", "type", "error", "error", "type", error_type(status),
                     "message", message);
}

const struct api api_anthropic = {
    .name = "anthropic",
    .routes = routes,
    .marks = marks,
    .known_tools = known_tools,
    .conversation = "messages",
    .has_cache_marks = true,
    .max_output = "max_tokens",
    .read_tiers = read_tiers,
    .read_event = read_event,
    .spent_status = MHD_HTTP_PAYMENT_REQUIRED,
    .error_body = error_body,
};
