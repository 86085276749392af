// What differs between the providers' APIs: one table for each.
#pragma once

#include "broker/api/answer.h"
#include "lib/broker/provider_tools.h"

// A call that may be forwarded.
struct route {
    const char *method;
    const char *target; // the path and query, exactly; a * stands for a model's name
    bool is_free;
    void (*amend)(json_t *answer); // NULL where the answer passes as it is
};

// What a field of a request means to the broker, wherever in the body it stands.
enum meaning {
    MEANS_STORED,   // it names an object that is stored with the provider
    MEANS_DATA,     // it holds a tool's schema or arguments, where any name may occur
    MEANS_OPAQUE,   // it is the model's earlier thinking, encrypted
    MEANS_PICTURE,  // the object that has it is a picture
    MEANS_DOCUMENT, // the same for a file of any other kind
    MEANS_TOOL,     // it offers the model one of the provider's own tools
};

struct mark {
    const char *field;
    const char *value; // how its text starts, or NULL for any value
    enum meaning meaning;
};

// A kind of tool that a request can offer the model.
struct known_tool {
    const char *name; // a * stands for any text
    unsigned needs;   // of enum provider_tool; 0 if the provider reaches no other host for it
};

struct api {
    const char *name;
    const struct route *routes; // this and the next two end with zeros
    const struct mark *marks;
    const struct known_tool *known_tools;
    bool names_tools_by_field; // and not by their "type"
    const char *conversation;  // the field that each request makes longer
    bool has_cache_marks;      // a request says where its cached part ends
    bool thinks_in_silence;    // a stream has no event until the model has thought
    // The fields that limit the output, and the object that has them; NULL for the body itself.
    const char *settings, *max_output, *choices;
    // What refers to a stored object with no field of its own, or NULL. May itself be NULL.
    const char *(*find_reference)(const json_t *body);
    // Updates the tiers from a request, or from the part of an answer that states them.
    void (*read_tiers)(const json_t *object, unsigned *tiers);
    // Takes one event of a stream, or a whole answer.
    void (*read_event)(json_t *event, struct answer_state *answer);
    unsigned spent_status; // the one that its CLIs show at once
    json_t *(*error_body)(unsigned status, json_t *message);
};

extern const struct api api_anthropic, api_openai, api_gemini;

// `name` is one that the config accepts.
const struct api *api_find(const char *name);
