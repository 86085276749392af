#include "broker/api/call.h"

#include "broker/api/fields.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <sys/param.h>

#define IN_PATH "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ._-"
#define IN_BODY IN_PATH ":/@+[]"

enum {
    BYTES_IN_USUAL_TOKEN = 3,
    HIDDEN_INPUT = 4096, // what a provider adds, such as its prompt for tools
    LARGEST_INPUT = 2000000,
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

bool call_route(const struct api *api, const char *target, struct call *call) {
    for (const struct route *route = api->routes; route->target; route++) {
        if (matches(route->target, target, call)) {
            call->route = route;
            return true;
        }
    }
    return false;
}

char *call_target(const struct call *call) {
    const char *pattern = call->route->target;
    const char *star = strchr(pattern, '*');
    if (!star)
        return text_copy(pattern);
    return text_format("%.*s%s%s", (int)(star - pattern), pattern, call->model, star + 1);
}

static bool read_model(json_t *body, struct call *call, struct error *error) {
    json_t *model;
    if (strchr(call->route->target, '*'))
        return true;
    if (!fields_find(body, "model", &model, error))
        return false;
    const char *name = json_string_value(model);
    size_t length = json_string_length(model);
    if (!name || strspn(name, IN_BODY) != length || !take_model(name, length, call))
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

bool call_inspect(const struct api *api, const char *body, size_t size, struct call *call,
                  struct error *error) {
    json_auto_t *outline = outline_parse(api, body, size);
    if (!outline)
        return refuse(error,
                      "the body is not a JSON object, has a name twice or has over %d values; "
                      "send plain JSON, not compressed",
                      OUTLINE_MOST_VALUES);
    if (!read_model(outline, call, error))
        return false;
    struct survey survey = fields_survey(api, outline);
    if (survey.stored)
        return refuse(error,
                      "the request uses %s, and what is stored with the provider is open to all "
                      "who share the key; send the content itself",
                      survey.stored);
    call->may_fetch_input = survey.more_input >= MORE_FOR_DOCUMENT;
    // No token is shorter than a byte.
    call->most_input = MIN((long long)size + HIDDEN_INPUT + survey.more_input, LARGEST_INPUT);
    call->likely_input = MIN((long long)size / BYTES_IN_USUAL_TOKEN + 1, LARGEST_INPUT);
    return read_most_output(api, outline, call, error);
}
