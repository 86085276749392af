#include "broker/api/fields.h"

#include "lib/base/text.h"

#include <ctype.h>

static bool is_same_name(const char *one, const char *other) {
    for (;; one++, other++) {
        while (*one == '_')
            one++;
        while (*other == '_')
            other++;
        if (tolower((unsigned char)*one) != tolower((unsigned char)*other))
            return false;
        if (*one == '\0')
            return true;
    }
}

static bool has_value(const struct mark *mark, const json_t *value) {
    if (mark->value)
        return json_is_string(value) && text_starts(json_string_value(value), mark->value);
    return !json_is_null(value) && !json_is_false(value);
}

static const struct mark *find_mark(const struct api *api, const char *name, const json_t *value) {
    for (const struct mark *mark = api->marks; mark->field; mark++)
        if (is_same_name(mark->field, name) && has_value(mark, value))
            return mark;
    return NULL;
}

// jansson limits how deep a value can be.
static void walk(const struct api *api, json_t *value, struct survey *survey) {
    const char *name;
    json_t *inner;
    for (size_t i = 0; i < json_array_size(value); i++)
        walk(api, json_array_get(value, i), survey);
    json_object_foreach(value, name, inner) {
        const struct mark *mark = find_mark(api, name, inner);
        if (mark && mark->meaning == MEANS_DATA)
            continue;
        if (mark && mark->meaning == MEANS_STORED && !survey->stored)
            survey->stored = mark->value ? mark->value : mark->field;
        if (mark && mark->meaning == MEANS_MORE)
            survey->more_input += mark->tokens;
        walk(api, inner, survey);
    }
}

struct survey fields_survey(const struct api *api, json_t *body) {
    struct survey survey = {0};
    walk(api, body, &survey);
    if (!survey.stored && api->find_reference)
        survey.stored = api->find_reference(body);
    return survey;
}

bool fields_find(json_t *object, const char *name, json_t **value, struct error *error) {
    const char *spelling;
    json_t *inner;
    *value = NULL;
    json_object_foreach(object, spelling, inner) {
        if (!is_same_name(name, spelling))
            continue;
        if (*value)
            return error_set(error, ERROR_USAGE, "the request has %s twice; send it once", name);
        *value = inner;
    }
    return true;
}
