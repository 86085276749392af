#include "lib/profile/profile.h"

#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/name.h"
#include "lib/base/text.h"
#include "lib/profile/profile_file.h"

static bool check_variables(const char *value, struct error *error) {
    AUTO_FREE char *expanded = env_expand(value, "", "", 0);
    return expanded || conf_refuse(error, "unknown ${...}; use ${HOME}, ${USER} or ${UID}");
}

static bool check_path(const struct conf_line *line, struct error *error) {
    if (*line->value != '/' && !text_starts(line->value, "${HOME}"))
        return conf_refuse(error, "%s needs an absolute path; start it with / or ${HOME}",
                           line->key);
    return true;
}

static bool check_choice(const struct conf_line *line, const char *one, const char *other,
                         struct error *error) {
    if (strcasecmp(line->value, one) != 0 && strcasecmp(line->value, other) != 0)
        return conf_refuse(error, "%s cannot be '%s'; write %s or %s", line->key, line->value, one,
                           other);
    return true;
}

static bool check_assignment(const struct conf_line *line, struct error *error) {
    size_t length = name_variable_length(line->value);
    if (length == 0 || line->value[length] != '=')
        return conf_refuse(error, "set_env takes one NAME=VALUE; write it with no space before =");
    return true;
}

static bool check_not_empty(const struct conf_line *line, struct error *error) {
    return line->words.count > 0 || *line->value ||
           conf_refuse(error, "%s has no value; write \"\" for an empty one", line->key);
}

static bool check_path_entry(const struct conf_line *line, struct error *error) {
    if (strchr(line->value, ':'))
        return conf_refuse(error, "path_prefix takes one folder; repeat the key for another");
    return check_path(line, error);
}

static bool take_value(struct list *list, const struct conf_line *line) {
    list_add(list, line->value);
    return true;
}

static bool is_word(const char *word) {
    return *word != '\0';
}

static bool take_key(struct profile_section *section, const struct conf_line *line,
                     struct error *error) {
    const char *key = line->key;
    if (text_is(key, "program"))
        return check_path(line, error) && conf_take_once(&section->program, line, error);
    if (text_is(key, "provision"))
        return check_choice(line, "link", "copy", error) &&
               conf_take_once(&section->provision, line, error);
    if (text_is(key, "confine"))
        return check_choice(line, "yes", "no", error) &&
               conf_take_once(&section->confine, line, error);
    if (text_is(key, "no_push"))
        return check_choice(line, "yes", "no", error) &&
               conf_take_once(&section->no_push, line, error);
    if (text_is(key, "arg"))
        return check_not_empty(line, error) && take_value(&section->args, line);
    if (text_is(key, "test_arg"))
        return check_not_empty(line, error) && take_value(&section->test_args, line);
    if (text_is(key, "own_sandbox"))
        return check_not_empty(line, error) && conf_take_once(&section->own_sandbox, line, error);
    if (text_is(key, "no_args_before"))
        return conf_take_words(&section->no_args_before, line, is_word, "arguments", error);
    if (text_is(key, "set_env"))
        return check_assignment(line, error) && take_value(&section->set_env, line);
    if (text_is(key, "unset_env"))
        return conf_take_words(&section->unset_env, line, name_is_variable, "names", error);
    if (text_is(key, "path_prefix"))
        return check_path_entry(line, error) && take_value(&section->path_prefix, line);
    if (text_is(key, "state_dir"))
        return check_path(line, error) && take_value(&section->state_dirs, line);
    return conf_refuse(error, "unknown key '%s'; see the keys in usher-profile(5)", key);
}

static bool start_section(struct profile *profile, const struct conf_line *line,
                          struct error *error) {
    if (!text_is(line->key, "when") && !text_is(line->key, "unless"))
        return conf_refuse(error, "unknown section; write [when PATH] or [unless PATH]");
    if (!check_path(line, error))
        return false;
    struct profile_section *section = allocated(calloc(1, sizeof *section));
    section->condition = text_copy(line->value);
    section->negated = text_is(line->key, "unless");
    (profile->last ? profile->last : &profile->top)->next = section;
    profile->last = section;
    return true;
}

bool profile_take_line(void *context, const struct conf_line *line, struct error *error) {
    struct profile *profile = context;
    if (!check_variables(line->value, error))
        return false;
    if (line->is_header)
        return start_section(profile, line, error);
    if (!text_is(line->key, "pass_env") && !text_is(line->key, "job_result") &&
        !text_is(line->key, "version_arg"))
        return take_key(profile->last ? profile->last : &profile->top, line, error);
    // Root reads the one and the caller the other, and neither may look at a path in a home.
    if (profile->last)
        return conf_refuse(error, "%s cannot be under a condition; move it to the top", line->key);
    if (text_is(line->key, "version_arg"))
        return check_not_empty(line, error) && take_value(&profile->version_args, line);
    if (text_is(line->key, "job_result"))
        return check_choice(line, "required", "optional", error) &&
               conf_take_once(&profile->job_result, line, error);
    return conf_take_words(&profile->pass_env, line, env_is_pattern, "NAME or PREFIX*", error);
}

bool profile_load(const char *harness, struct profile *profile, struct error *error) {
    return profile_file_find(harness, &profile->file, error) &&
           (!profile->file || conf_read(profile->file, profile_take_line, profile, error));
}

static void clear_section(struct profile_section *section) {
    char *values[] = {section->condition, section->program, section->provision,
                      section->confine,   section->no_push, section->own_sandbox};
    struct list *lists[] = {&section->args,      &section->no_args_before, &section->set_env,
                            &section->unset_env, &section->path_prefix,    &section->state_dirs,
                            &section->test_args};
    for (size_t i = 0; i < COUNT(values); i++)
        free(values[i]);
    for (size_t i = 0; i < COUNT(lists); i++)
        list_clear(lists[i]);
}

void profile_clear(struct profile *profile) {
    for (struct profile_section *section = profile->top.next, *next; section; section = next) {
        next = section->next;
        clear_section(section);
        free(section);
    }
    clear_section(&profile->top);
    list_clear(&profile->pass_env);
    list_clear(&profile->version_args);
    free(profile->job_result);
    free(profile->file);
    *profile = (struct profile){0};
}
