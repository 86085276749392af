// The environment filter, on random environments, rules, profiles and requests, against a model
// that is a table of names and fnmatch.
#include "unit/unit.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "root/environment.h"
#include "unit/dice.h"

#include <fnmatch.h>
#include <sys/mman.h>

enum {
    ROUNDS = 20000
};

static const struct name {
    const char *text;
    enum {
        NEVER,
        ALWAYS,
        IF_LISTED
    } passes;
} names[] = {
    {"TERM", ALWAYS},
    {"COLORTERM", ALWAYS},
    {"NO_COLOR", ALWAYS},
    {"LANG", ALWAYS},
    {"LANGUAGE", ALWAYS},
    {"LC_ALL", ALWAYS},
    {"LC_", ALWAYS},
    {"TZ", ALWAYS},
    {"TERMINFO", IF_LISTED},
    {"term", IF_LISTED},
    {"LC", IF_LISTED},
    {"LD", IF_LISTED},
    {"HOMES", IF_LISTED},
    {"KEY", IF_LISTED},
    {"KEY_2", IF_LISTED},
    {"K", IF_LISTED},
    {"_", IF_LISTED},
    {"A_KEY", IF_LISTED},
    {"HOME", NEVER},
    {"USER", NEVER},
    {"LOGNAME", NEVER},
    {"SHELL", NEVER},
    {"PATH", NEVER},
    {"TMPDIR", NEVER},
    {"LD_PRELOAD", NEVER},
    {"GLIBC_TUNABLES", NEVER},
    {"TZDIR", NEVER},
    {"NODE_OPTIONS", NEVER},
    {"BASH_ENV", NEVER},
    {"GCONV_PATH", NEVER},
    {"", NEVER},
    {"2KEY", NEVER},
    {"LC_A B", NEVER},
    {"KEY%%", NEVER},
    {"K*", NEVER},
    {"LC_\xc3\xa9", NEVER},
};
static const char *const patterns[] = {"*",    "K*",         "KEY",  "KEY_*", "K",
                                       "LD*",  "LD_PRELOAD", "HOME", "HOM*",  "TERM*",
                                       "term", "PATH",       "_*",   "A_KEY"};

struct trial {
    bool is_root;
    struct rule rule;
    struct request request;
    struct list offered, profile;
};

static int profile_fd = -1;

bool __wrap_profile_file_find(const char *harness, char **file, struct error *error) {
    (void)error;
    *file = text_is(harness, "with-profile") ? text_format("/proc/self/fd/%d", profile_fd) : NULL;
    return true;
}

static bool any_matches(const struct list *list, const char *name) {
    for (size_t i = 0; i < list->count; i++)
        if (fnmatch(list->items[i], name, 0) == 0)
            return true;
    return false;
}

static bool model_passes(const struct trial *trial, const char *text) {
    const struct name *name = names;
    while (!text_is(name->text, text))
        name++;
    bool listed = any_matches(&trial->profile, text) ||
                  (trial->is_root ? list_has(&trial->request.variables, text)
                                  : any_matches(&trial->rule.pass_env, text));
    return name->passes == ALWAYS || (name->passes == IF_LISTED && listed);
}

static bool model_filters(const struct trial *trial, struct list *passed) {
    AUTO_LIST struct list seen = {0};
    for (size_t i = 0; i < trial->request.variables.count; i++)
        if (!model_passes(trial, trial->request.variables.items[i]))
            return false;
    for (size_t i = 0; i < trial->offered.count; i++) {
        const char *entry = trial->offered.items[i], *sign = strchr(entry, '=');
        AUTO_FREE char *name = sign ? text_format("%.*s", (int)(sign - entry), entry) : NULL;
        if (!name || list_has(&seen, name))
            continue;
        list_add(&seen, name);
        if (model_passes(trial, name))
            list_add(passed, entry);
    }
    return true;
}

static void draw_profile(struct trial *trial) {
    cleanup_fd(&profile_fd);
    profile_fd = memfd_create("profile", 0);
    assert_true(dprintf(profile_fd, "unset_env = KEY\n") > 0);
    for (unsigned left = roll(3); left > 0; left--) {
        const char *pattern = PICK(patterns);
        list_add(&trial->profile, pattern);
        assert_true(dprintf(profile_fd, "pass_env = %s\n", pattern) > 0);
    }
    trial->request.harness = "with-profile";
}

static void draw(struct trial *trial) {
    static const char *const endings[] = {"=1", "=2", "=", "=a=b", "=KEY=\n", ""};
    *trial = (struct trial){.is_root = one_in(4), .rule.name = "rule", .request.harness = "plain"};
    if (one_in(2))
        draw_profile(trial);
    for (unsigned left = roll(4); left > 0; left--)
        list_add(&trial->rule.pass_env, PICK(patterns));
    for (unsigned left = roll(3); left > 0; left--)
        list_add(&trial->request.variables, PICK(names).text);
    for (unsigned left = roll(40); left > 0; left--) {
        const char *name = PICK(names).text;
        list_take(&trial->offered, text_format("%s%s", name, PICK(endings)));
    }
}

static bool compare(const struct trial *trial) {
    AUTO_LIST struct list expected = {0};
    AUTO_LIST struct list passed = {0};
    struct error error;
    bool allowed = environment_filter(&trial->offered, &trial->request, &trial->rule,
                                      trial->is_root, &passed, &error);
    assert_int_equal(allowed, model_filters(trial, &expected));
    if (!allowed)
        assert_int_equal(error.code, ERROR_ENV_NOT_ALLOWED);
    for (size_t i = 0; i < passed.count && i < expected.count; i++)
        assert_string_equal(passed.items[i], expected.items[i]);
    assert_int_equal(passed.count, expected.count);
    return allowed;
}

TEST(what_passes_is_what_the_model_passes) {
    int allowed = 0;
    for (int round = 0; round < ROUNDS; round++) {
        struct trial trial;
        draw(&trial);
        allowed += compare(&trial);
        list_clear(&trial.rule.pass_env);
        list_clear(&trial.request.variables);
        list_clear(&trial.offered);
        list_clear(&trial.profile);
    }
    assert_in_range(allowed, ROUNDS / 4, ROUNDS * 3 / 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(what_passes_is_what_the_model_passes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
