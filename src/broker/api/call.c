#include "broker/api/call.h"

#include "broker/api/fields.h"
#include "broker/api/outreach.h"
#include "broker/api/parse.h"
#include "lib/base/text.h"

#include <sys/param.h>

#define IN_PATH "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ._-"

enum {
    LARGEST_OUTPUT = 256000,
    USUAL_LARGEST_OUTPUT = 128000,
    MOST_CHOICES = 16,
};

#define refuse(error, ...) error_set(error, ERROR_USAGE, __VA_ARGS__)

static bool take_model(const char *name, size_t length, struct call *call) {
    if (length == 0 || length >= sizeof call->model)
        return false;
    memcpy(call->model, name, length);
    call->model[length] = '\0';
    return true;
}

static bool matches(const char *pattern, const char *target, struct call *call) {
    const char *star = strchr(pattern, '*');
    if (!star)
        return text_is(pattern, target);
    size_t before = (size_t)(star - pattern);
    if (strncmp(pattern, target, before) != 0)
        return false;
    const char *model = target + before;
    size_t length = strspn(model, IN_PATH);
    return text_is(star + 1, model + length) && take_model(model, length, call);
}

const struct route *call_route(const struct api *api, const char *method, const char *target,
                               struct call *call) {
    for (const struct route *route = api->routes; route->target; route++)
        if (text_is(route->method, method) && matches(route->target, target, call))
            return route;
    return NULL;
}

bool call_has_body(const struct route *route) {
    return text_is(route->method, "POST");
}

static bool read_model(json_t *body, struct call *call, struct error *error) {
    json_t *model;
    if (!fields_find(body, "model", &model, error))
        return false;
    if (!usage_read_model(model, call->model))
        return refuse(error, "the request does not name a model; name one");
    return true;
}

// A setting that is not a plain number is the provider's to refuse. Here it counts as `most`.
static bool read_setting(json_t *settings, const char *name, long long most, long long *number,
                         struct error *error) {
    json_t *value = NULL;
    if (name && !fields_find(settings, name, &value, error))
        return false;
    double given = json_number_value(value);
    if (given >= 1 && given <= (double)most)
        *number = (long long)given;
    else if (value && !json_is_null(value))
        *number = most;
    return true;
}

static bool read_most_output(const struct api *api, json_t *body, struct call *call,
                             struct error *error) {
    json_t *settings = body;
    long long each = USUAL_LARGEST_OUTPUT;
    long long choices = 1;
    if (api->settings && !fields_find(body, api->settings, &settings, error))
        return false;
    if (!read_setting(settings, api->max_output, LARGEST_OUTPUT, &each, error))
        return false;
    // The provider may ignore a field that is not spelt as it documents.
    if (!json_object_get(settings, api->max_output))
        each = MAX(each, USUAL_LARGEST_OUTPUT);
    if (!read_setting(settings, api->choices, MOST_CHOICES, &choices, error))
        return false;
    call->most_output = each * choices;
    return true;
}

bool call_inspect(const struct api *api, const struct route *route, json_t *request,
                  struct call *call, struct error *error) {
    if (!request)
        return refuse(error,
                      "the body is not a JSON object, has a name twice or has over %d values; "
                      "send plain JSON, not compressed",
                      PARSE_MOST_VALUES);
    if (!strchr(route->target, '*') && !read_model(request, call, error))
        return false;
    const char *stored = fields_find_stored(api, request);
    if (stored)
        return refuse(error,
                      "the request uses %s, and what is stored with the provider is open to all "
                      "who share the key; send the content itself",
                      stored);
    call->streams =
        json_is_true(json_object_get(request, "stream")) || strstr(route->target, "sse");
    api->read_tiers(request, &call->tiers);
    call->provider_tools = outreach_find(api, request) | outreach_of_model(call->model);
    input_survey(api, request, &call->input);
    return read_most_output(api, request, call, error);
}

static bool is_within(long long number, long long least, long long most) {
    return number >= least && number <= most;
}

bool call_is_sound(const struct call *call) {
    const struct input *input = &call->input;
    char model[sizeof call->model];
    json_auto_t *name = json_stringn_nocheck(call->model, strnlen(call->model, sizeof model));
    if (!usage_read_model(name, model))
        return false;
    if (!is_within(call->most_output, 1, (long long)LARGEST_OUTPUT * MOST_CHOICES))
        return false;
    if (!is_within(input->tokens, 0, MOST_TOKENS))
        return false;
    return is_within(input->prefix_count, 1, INPUT_MOST_PREFIXES);
}
