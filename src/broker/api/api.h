// What differs between the providers' APIs: one table for each.
#pragma once

#include "lib/broker/broker_config.h"

#include <jansson.h>

struct tokens {
    long long of[TOKEN_KINDS];
};

// A call that may be forwarded. Every one is a POST.
struct route {
    const char *target; // the path and query, exactly; a * stands for a model's name
    bool is_free;
};

// What a field of a request means to the broker, wherever in the body it stands.
enum meaning {
    MEANS_STORED, // it names an object that is stored with the provider
    MEANS_DATA,   // it holds a tool's schema or arguments, where any name may occur
    MEANS_MORE,   // it can cost `tokens` more input than its own length shows
};

struct mark {
    const char *field;
    const char *value; // how its value starts, or NULL for any
    enum meaning meaning;
    long long tokens;
};

enum {
    MORE_FOR_IMAGE = 5000,
    MORE_FOR_DOCUMENT = 500000,
    MORE_FOR_SERVER_TOOL = 1000000,
};

// How much of an answer's usage has been seen.
enum progress {
    USAGE_UNKNOWN,
    USAGE_BEGUN, // the input is known
    USAGE_WHOLE, // all is known, if the answer ends well with nothing newer
    USAGE_FINAL, // all is known
};

struct api {
    const char *name;
    const char *key_header;     // what stands before the key
    const struct route *routes; // this and the next end with zeros
    const struct mark *marks;
    // The fields that limit the output, and the object that has them; NULL for the body itself.
    const char *settings, *max_output, *choices;
    // What refers to a stored object with no field of its own, or NULL. May itself be NULL.
    const char *(*find_reference)(const json_t *body);
    // Updates `tokens` from one event of a stream, or from a whole answer.
    enum progress (*read_usage)(const json_t *event, struct tokens *tokens);
    unsigned spent_status; // the one that its CLIs show at once
    json_t *(*error_body)(unsigned status, json_t *message);
};

extern const struct api api_anthropic, api_openai, api_gemini;

// `name` is one that the config accepts.
const struct api *api_find(const char *name);

// Sets `count` if the object has a number in that field.
void api_read_count(const json_t *object, const char *field, long long *count);

// For the APIs whose count of the input includes what was read from the cache.
void api_split_input(long long whole, long long cached, struct tokens *tokens);
