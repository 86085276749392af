#include "broker/api/fields.h"

#include "lib/base/text.h"

#include <ctype.h>

bool fields_are_same(const char *one, const char *other) {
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

const struct mark *fields_find_mark(const struct api *api, const char *name, const json_t *value) {
    // Every name in a body comes here, and this rules most marks out. They start in lower case.
    int initial = tolower((unsigned char)name[strspn(name, "_")]);
    for (const struct mark *mark = api->marks; mark->field; mark++)
        if (mark->field[0] == initial && fields_are_same(mark->field, name) &&
            has_value(mark, value))
            return mark;
    return NULL;
}

static const char *find_in(const struct api *api, json_t *value) {
    const char *found = NULL;
    const char *name;
    json_t *inner;
    for (size_t i = 0; !found && i < json_array_size(value); i++)
        found = find_in(api, json_array_get(value, i));
    json_object_foreach(value, name, inner) {
        const struct mark *mark = fields_find_mark(api, name, inner);
        if (mark && mark->meaning == MEANS_STORED)
            return mark->value && *mark->value ? mark->value : mark->field;
        if (!mark || mark->meaning != MEANS_DATA)
            found = find_in(api, inner);
        if (found)
            break;
    }
    return found;
}

const char *fields_find_stored(const struct api *api, json_t *body) {
    const char *found = find_in(api, body);
    if (found || !api->find_reference)
        return found;
    return api->find_reference(body);
}

bool fields_find(json_t *object, const char *name, json_t **value, struct error *error) {
    const char *spelling;
    json_t *inner;
    *value = NULL;
    json_object_foreach(object, spelling, inner) {
        if (!fields_are_same(name, spelling))
            continue;
        if (*value)
            return error_set(error, ERROR_USAGE, "the request has %s twice; send it once", name);
        *value = inner;
    }
    return true;
}
