// OpenAI's Responses API, which xAI and others serve too.
#include "broker/api/api.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/broker/amount.h"

#include <microhttpd.h>
#include <sys/param.h>

#define TOKENS_AROUND_CALL 12 // what a call of a tool costs besides its name and arguments
#define TOKENS_AROUND_MESSAGE 5
#define TICKS_IN_DOLLAR 1e10 // xAI's unit
#define HIGHEST_DOLLARS 1e6

// Without this, grok would call a listed model through an API that the broker does not serve.
static void mark_models(json_t *list) {
    json_t *models = json_object_get(list, "data");
    for (size_t i = 0; i < json_array_size(models); i++)
        json_object_set_new(json_array_get(models, i), "apiBackend", json_string("responses"));
}

static const struct route routes[] = {
    {"POST", "/v1/responses", false, NULL},
    {"GET", "/v1/models", true, mark_models},
    {0},
};

static const struct mark marks[] = {
    {"previous_response_id", NULL, MEANS_STORED},
    {"conversation", NULL, MEANS_STORED},
    {"prompt", NULL, MEANS_STORED},
    {"file_id", NULL, MEANS_STORED},
    {"file_ids", NULL, MEANS_STORED},
    {"vector_store_ids", NULL, MEANS_STORED},
    {"container", "", MEANS_STORED}, // its id. An object there asks for a new one
    {"container_id", NULL, MEANS_STORED},
    {"skill_id", NULL, MEANS_STORED},
    {"type", "item_reference", MEANS_STORED},
    {"parameters", NULL, MEANS_DATA},
    {"schema", NULL, MEANS_DATA},
    {"output_schema", NULL, MEANS_DATA},
    {"input_schema", NULL, MEANS_DATA},
    {"metadata", NULL, MEANS_DATA},
    {"client_metadata", NULL, MEANS_DATA},
    {"encrypted_content", NULL, MEANS_OPAQUE},
    {"type", "input_image", MEANS_PICTURE},
    {"type", "computer_screenshot", MEANS_PICTURE},
    {"type", "image_generation_call", MEANS_PICTURE},
    {"type", "input_file", MEANS_DOCUMENT},
    {"type", "web_search", MEANS_TOOL},
    {"type", "x_search", MEANS_TOOL},
    {"type", "code_interpreter", MEANS_TOOL},
    {"type", "mcp", MEANS_TOOL},
    {0},
};

static const struct known_tool known_tools[] = {
    {"function", 0},
    {"custom", 0},
    {"namespace", 0},
    {"tool_search", 0},
    {"apply_patch", 0},
    {"local_shell", 0},
    {"shell", 0},
    {"computer", 0},
    {"computer_use_preview", 0},
    {"code_interpreter", 0},
    {"image_generation", 0},
    {"web_search*", PROVIDER_WEB_SEARCH},
    {"x_search", PROVIDER_WEB_SEARCH},
    {"mcp", PROVIDER_MCP},
    {0},
};

// The items that are calls of the provider's own tools, and xAI's count of each.
static const struct {
    const char *item, *count;
} tools[TOOL_COUNT] = {
    [TOOL_WEB_SEARCH] = {"web_search_call", "web_search_calls"},
    [TOOL_X_SEARCH] = {"x_search_call", "x_search_calls"},
    [TOOL_FILE_SEARCH] = {"file_search_call", "file_search_calls"},
    [TOOL_CODE_EXECUTION] = {"code_interpreter_call", "code_interpreter_calls"},
    [TOOL_IMAGE_GENERATION] = {"image_generation_call", "image_generation_calls"},
};

static bool has_text(const json_t *item, const char *field) {
    return json_is_string(json_object_get(item, field));
}

// The provider looks an item up by its id when the item does not bring its own content.
static bool is_only_an_id(const json_t *item) {
    const char *type = json_string_value(json_object_get(item, "type"));
    if (!has_text(item, "id"))
        return false;
    if (!type || text_is(type, "message")) {
        const json_t *content = json_object_get(item, "content");
        return !content || json_is_null(content);
    }
    if (text_is(type, "image_generation_call"))
        return !has_text(item, "result");
    bool has_content = json_array_size(json_object_get(item, "content")) > 0;
    return text_is(type, "reasoning") && !has_content && !has_text(item, "encrypted_content");
}

static bool has_old_container(const json_t *tool) {
    const json_t *container = json_object_get(tool, "container");
    return json_is_object(container) && !text_is(answer_text(container, "type"), "auto");
}

static const char *find_reference(const json_t *body) {
    const json_t *input = json_object_get(body, "input");
    const json_t *offered = json_object_get(body, "tools");
    // Not a mark, since the tool that draws has a setting of this name.
    const json_t *background = json_object_get(body, "background");
    if (background && !json_is_null(background) && !json_is_false(background))
        return "background";
    for (size_t i = 0; i < json_array_size(offered); i++)
        if (has_old_container(json_array_get(offered, i)))
            return "container";
    for (size_t i = 0; i < json_array_size(input); i++)
        if (is_only_an_id(json_array_get(input, i)))
            return "an item's id";
    return NULL;
}

static void read_tiers(const json_t *object, unsigned *tiers) {
    bool has_new_name = text_is(answer_text(object, "service_tier"), "fast");
    const char *priority = has_new_name ? "fast" : "priority";
    usage_read_tier(object, "service_tier", priority, TIER_PRIORITY, tiers);
    usage_read_tier(object, "service_tier", "ultrafast", TIER_ULTRAFAST, tiers);
    usage_read_tier(object, "service_tier", "flex", TIER_FLEX, tiers);
}

// The tool that draws is a model of its own, whose tokens are not in the usage.
static void read_drawing(const json_t *response, struct usage *usage) {
    const json_t *stated = json_object_get(json_object_get(response, "tool_usage"), "image_gen");
    const json_t *offered = json_object_get(response, "tools");
    struct pass drawing = {.model = "gpt-image-1"};
    usage_read_count(stated, "input_tokens", &drawing.tokens.of[TOKENS_INPUT]);
    usage_read_count(stated, "output_tokens", &drawing.tokens.of[TOKENS_OUTPUT]);
    if (tokens_total(&drawing.tokens) == 0)
        return;
    for (size_t i = 0; i < json_array_size(offered); i++) {
        const json_t *tool = json_array_get(offered, i);
        if (text_is(answer_text(tool, "type"), "image_generation"))
            usage_read_model(json_object_get(tool, "model"), drawing.model);
    }
    usage->pass_count = 2;
    usage->passes = allocated(calloc(usage->pass_count, sizeof *usage->passes));
    usage->passes[0] = usage->whole;
    usage->passes[1] = drawing;
}

// xAI states ticks, and some gateways dollars.
static void read_cost(const json_t *stated, struct usage *usage) {
    const json_t *ticks = json_object_get(stated, "cost_in_usd_ticks");
    const json_t *cost = json_object_get(stated, "cost");
    double dollars = json_number_value(cost);
    if (json_is_number(ticks))
        dollars = json_number_value(ticks) / TICKS_IN_DOLLAR;
    if (dollars > 0)
        usage->cost = amount_round(MIN(dollars, HIGHEST_DOLLARS) * NANOS_IN_DOLLAR);
}

static void read_usage(const json_t *response, struct answer_state *answer) {
    struct usage *usage = &answer->usage;
    const json_t *stated = json_object_get(response, "usage");
    const json_t *details = json_object_get(stated, "input_tokens_details");
    const json_t *searches = json_object_get(json_object_get(response, "tool_usage"), "web_search");
    long long input = 0;
    long long read = 0;
    long long written = 0;
    if (!json_is_object(stated))
        return;
    usage_read_count(stated, "input_tokens", &input);
    usage_read_count(details, "cached_tokens", &read);
    usage_read_count(details, "cache_write_tokens", &written);
    usage_split_input(input, read, written, &usage->whole.tokens);
    usage_read_count(stated, "output_tokens", &usage->whole.tokens.of[TOKENS_OUTPUT]);
    usage_read_count(searches, "num_requests", &usage->uses[TOOL_WEB_SEARCH]);
    for (enum tool tool = 0; tool < TOOL_COUNT; tool++)
        usage_read_count(json_object_get(stated, "server_side_tool_usage_details"),
                         tools[tool].count, &usage->uses[tool]);
    read_tiers(response, &usage->tiers);
    read_drawing(response, usage);
    read_cost(stated, usage);
    answer_reach(answer, USAGE_FINAL);
}

static enum tool tool_of(const json_t *item) {
    enum tool tool = 0;
    while (tool < TOOL_COUNT && !text_is(answer_text(item, "type"), tools[tool].item))
        tool++;
    return tool;
}

static void begin_item(const json_t *item, struct answer_state *answer) {
    const char *type = answer_text(item, "type");
    answer_begin_block(answer, text_is(type, "reasoning"));
    if (tool_of(item) < TOOL_COUNT || text_is(type, "mcp_call"))
        answer->fetches++;
}

// What the model wrote of an item, without what a tool gave back.
static double tokens_in_item(json_t *item) {
    static const char *const fields[] = {"name", "arguments", "input",         "operation",
                                         "code", "queries",   "revised_prompt"};
    json_t *content = json_object_get(item, "content");
    json_t *action = json_object_get(item, "action");
    double tokens = tokens_in_value(action) - tokens_in_value(json_object_get(action, "sources"));
    for (size_t i = 0; i < COUNT(fields); i++)
        tokens += tokens_in_value(json_object_get(item, fields[i]));
    for (size_t i = 0; i < json_array_size(content); i++)
        tokens += tokens_in_value(json_object_get(json_array_get(content, i), "text"));
    return tokens;
}

// Opening a page has no fee, and a container has one however much code it runs.
static void count_use(const json_t *item, struct usage *usage) {
    enum tool tool = tool_of(item);
    const char *action = answer_text(json_object_get(item, "action"), "type");
    if (tool == TOOL_CODE_EXECUTION)
        usage->uses[tool] = 1;
    else if (tool < TOOL_COUNT && (!*action || text_is(action, "search")))
        usage->uses[tool]++;
}

static void end_item(json_t *item, struct answer_state *answer) {
    const char *type = answer_text(item, "type");
    answer_end_block(answer, tokens_in_item(item));
    if (text_is(type, "message"))
        answer->ended_blocks += TOKENS_AROUND_MESSAGE;
    else if (!strstr(type, "_output") && !text_is(type, "reasoning"))
        answer->ended_blocks += TOKENS_AROUND_CALL;
    count_use(item, &answer->usage);
}

static void read_response(json_t *response, bool is_over, struct answer_state *answer) {
    json_t *output = json_object_get(response, "output");
    const json_t *error = json_object_get(response, "error");
    usage_read_model(json_object_get(response, "model"), answer->usage.whole.model);
    if (!is_over)
        return;
    bool was_streamed = answer->ended_blocks + answer->open_block > 0;
    for (size_t i = 0; !was_streamed && i < json_array_size(output); i++) {
        begin_item(json_array_get(output, i), answer);
        end_item(json_array_get(output, i), answer);
    }
    if (json_is_object(error) || text_is(answer_text(response, "status"), "failed"))
        answer->has_failed = true;
    // As xAI says it, with the status 400.
    answer->rejects_key = text_starts(answer_text(response, "error"), "Incorrect API key");
    read_usage(response, answer);
}

static void read_event(json_t *event, struct answer_state *answer) {
    const char *type = answer_text(event, "type");
    json_t *response = json_object_get(event, "response");
    bool is_early = text_is(type, "response.created") || text_is(type, "response.in_progress") ||
                    text_is(type, "response.queued");
    if (text_is(type, "error") || text_is(type, "response.failed"))
        answer->has_failed = true;
    if (text_is(type, "response.output_item.added"))
        begin_item(json_object_get(event, "item"), answer);
    else if (text_is(type, "response.output_item.done"))
        end_item(json_object_get(event, "item"), answer);
    else if (response)
        read_response(response, !is_early, answer);
    else if (!*type)
        read_response(event, true, answer);
    else
        answer_add_delta(answer, json_object_get(event, "delta"));
}

static json_t *error_body(unsigned status, json_t *message) {
    bool is_ours = status >= MHD_HTTP_INTERNAL_SERVER_ERROR;
    return json_pack("{s:{s:o, s:s, s:n, s:n}}", "error", "message", message, "type",
                     is_ours ? "server_error" : "invalid_request_error", "param", "code");
}

const struct api api_openai = {
    .name = "openai",
    .routes = routes,
    .marks = marks,
    .known_tools = known_tools,
    .conversation = "input",
    .max_output = "max_output_tokens",
    .find_reference = find_reference,
    .read_tiers = read_tiers,
    .read_event = read_event,
    .spent_status = MHD_HTTP_BAD_REQUEST,
    .error_body = error_body,
};
