// OpenAI's Responses API, which xAI and others serve too.
#include "broker/api/api.h"

#include "lib/base/text.h"

#include <microhttpd.h>

static const struct route routes[] = {
    {"/v1/responses", false},
    {0},
};

static const struct mark marks[] = {
    {"previous_response_id", NULL, MEANS_STORED, 0},
    {"conversation", NULL, MEANS_STORED, 0},
    {"prompt", NULL, MEANS_STORED, 0},
    {"file_id", NULL, MEANS_STORED, 0},
    {"file_ids", NULL, MEANS_STORED, 0},
    {"vector_store_ids", NULL, MEANS_STORED, 0},
    {"container", NULL, MEANS_STORED, 0},
    {"container_id", NULL, MEANS_STORED, 0},
    {"skill_id", NULL, MEANS_STORED, 0},
    {"type", "item_reference", MEANS_STORED, 0},
    {"parameters", NULL, MEANS_DATA, 0},
    {"schema", NULL, MEANS_DATA, 0},
    {"output_schema", NULL, MEANS_DATA, 0},
    {"input_schema", NULL, MEANS_DATA, 0},
    {"metadata", NULL, MEANS_DATA, 0},
    {"client_metadata", NULL, MEANS_DATA, 0},
    {"type", "input_image", MEANS_MORE, MORE_FOR_IMAGE},
    {"type", "input_file", MEANS_MORE, MORE_FOR_DOCUMENT},
    {"type", "web_search", MEANS_MORE, MORE_FOR_SERVER_TOOL},
    {"type", "x_search", MEANS_MORE, MORE_FOR_SERVER_TOOL},
    {"type", "mcp", MEANS_MORE, MORE_FOR_SERVER_TOOL},
    {0},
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
    return text_is(type, "reasoning") && !has_text(item, "encrypted_content");
}

static const char *find_reference(const json_t *body) {
    const json_t *input = json_object_get(body, "input");
    // Not a mark, since the tool that draws has a setting of this name.
    const json_t *background = json_object_get(body, "background");
    if (background && !json_is_null(background) && !json_is_false(background))
        return "background";
    for (size_t i = 0; i < json_array_size(input); i++)
        if (is_only_an_id(json_array_get(input, i)))
            return "an item's id";
    return NULL;
}

// The last event of a stream has the response inside it. In earlier ones its usage is null.
static enum progress read_usage(const json_t *event, struct tokens *tokens) {
    const json_t *response = json_object_get(event, "response");
    const json_t *usage = json_object_get(response ? response : event, "usage");
    const char *type = json_string_value(json_object_get(event, "type"));
    long long input = 0;
    long long cached = 0;
    bool is_early =
        type && (text_is(type, "response.created") || text_is(type, "response.in_progress") ||
                 text_is(type, "response.queued"));
    if (!json_is_object(usage) || is_early)
        return USAGE_UNKNOWN;
    api_read_count(usage, "input_tokens", &input);
    api_read_count(json_object_get(usage, "input_tokens_details"), "cached_tokens", &cached);
    api_read_count(usage, "output_tokens", &tokens->of[TOKENS_OUTPUT]);
    api_split_input(input, cached, tokens);
    return USAGE_FINAL;
}

static json_t *error_body(unsigned status, json_t *message) {
    bool is_ours = status >= MHD_HTTP_INTERNAL_SERVER_ERROR;
    return json_pack("{s:{s:o, s:s, s:n, s:n}}", "error", "message", message, "type",
                     is_ours ? "server_error" : "invalid_request_error", "param", "code");
}

const struct api api_openai = {
    .name = "openai",
    .key_header = "Authorization: Bearer ",
    .routes = routes,
    .marks = marks,
    .max_output = "max_output_tokens",
    .find_reference = find_reference,
    .read_usage = read_usage,
    .spent_status = MHD_HTTP_BAD_REQUEST,
    .error_body = error_body,
};
