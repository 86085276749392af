#include "lib/profile/values.h"

#include "lib/base/env.h"
#include "lib/base/name.h"
#include "lib/base/text.h"

bool value_is_given(const struct conf_line *line, struct error *error) {
    if (line->words.count == 0 && !*line->value)
        return conf_refuse(error, "%s has no value; write \"\" for an empty one", line->key);
    return true;
}

bool value_is_literal(const struct conf_line *line, struct error *error) {
    if (strstr(line->value, "${"))
        return conf_refuse(error, "%s is the same for every account; leave out ${...}", line->key);
    return value_is_given(line, error);
}

bool value_is_path(const struct conf_line *line, struct error *error) {
    if (*line->value != '/' && !text_starts(line->value, "${HOME}"))
        return conf_refuse(error, "%s needs an absolute path; start it with / or ${HOME}",
                           line->key);
    return true;
}

bool value_is_path_entry(const struct conf_line *line, struct error *error) {
    if (strchr(line->value, ':'))
        return conf_refuse(error, "%s takes one folder; repeat the key for another", line->key);
    return value_is_path(line, error);
}

static bool check_inner_path(const char *key, const char *path, struct error *error) {
    if (!*path || *path == '/' || strstr(path, "..") || strstr(path, "${"))
        return conf_refuse(error, "%s cannot be '%s'; give a relative path, with no .. or ${...}",
                           key, path);
    return true;
}

bool value_is_inner_path(const struct conf_line *line, struct error *error) {
    return check_inner_path(line->key, line->value, error);
}

bool value_is_assignment(const struct conf_line *line, struct error *error) {
    size_t length = name_variable_length(line->value);
    if (length == 0 || line->value[length] != '=')
        return conf_refuse(error,
                           "%s takes one NAME=VALUE; write it with no space before =", line->key);
    return true;
}

bool value_is_upstream(const struct conf_line *line, struct error *error) {
    if (!name_is_harness(line->value))
        return conf_refuse(error, "%s cannot be '%s'; name one [upstream] of broker.conf",
                           line->key, line->value);
    return true;
}

static bool check_choice(const struct conf_line *line, const char *one, const char *other,
                         struct error *error) {
    if (strcasecmp(line->value, one) != 0 && strcasecmp(line->value, other) != 0)
        return conf_refuse(error, "%s cannot be '%s'; write %s or %s", line->key, line->value, one,
                           other);
    return true;
}

bool value_is_yes_or_no(const struct conf_line *line, struct error *error) {
    return check_choice(line, "yes", "no", error);
}

bool value_is_link_or_copy(const struct conf_line *line, struct error *error) {
    return check_choice(line, "link", "copy", error);
}

bool value_is_required_or_optional(const struct conf_line *line, struct error *error) {
    return check_choice(line, "required", "optional", error);
}

static bool check_words(const struct conf_line *line, bool valid(const char *), const char *what,
                        struct error *error) {
    AUTO_LIST struct list unused = {0};
    return conf_take_words(&unused, line, valid, what, error);
}

static bool is_not_empty(const char *word) {
    return *word != '\0';
}

bool value_is_arguments(const struct conf_line *line, struct error *error) {
    return check_words(line, is_not_empty, "arguments", error);
}

bool value_is_names(const struct conf_line *line, struct error *error) {
    return check_words(line, name_is_variable, "names", error);
}

bool value_is_patterns(const struct conf_line *line, struct error *error) {
    return check_words(line, env_is_pattern, "NAME or PREFIX*", error);
}

bool value_is_machine_and_path(const struct conf_line *line, struct error *error) {
    if (line->words.count != 2)
        return conf_refuse(error, "%s takes two words; write an architecture or any, then a path",
                           line->key);
    return check_inner_path(line->key, line->words.items[1], error);
}
