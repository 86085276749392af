#include "broker/api/api.h"

#include "lib/base/text.h"

#include <sys/param.h>

// More than any request can use, and few enough that no price makes the cost overflow.
#define MOST_TOKENS 1e8

const struct api *api_find(const char *name) {
    if (text_is(name, api_anthropic.name))
        return &api_anthropic;
    return text_is(name, api_openai.name) ? &api_openai : &api_gemini;
}

void api_read_count(const json_t *object, const char *field, long long *count) {
    const json_t *value = json_object_get(object, field);
    if (json_is_number(value) && json_number_value(value) >= 0)
        *count = (long long)MIN(json_number_value(value), MOST_TOKENS);
}

void api_split_input(long long whole, long long cached, struct tokens *tokens) {
    tokens->of[TOKENS_CACHE_READ] = MIN(cached, whole);
    tokens->of[TOKENS_INPUT] = whole - tokens->of[TOKENS_CACHE_READ];
}
