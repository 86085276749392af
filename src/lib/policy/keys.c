#include "lib/policy/keys.h"

#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/name.h"
#include "lib/base/text.h"
#include "lib/policy/amounts.h"
#include "lib/policy/policy.h"
#include "lib/protocol/isolation.h"

// A key of words may be repeated, and each word is checked. Any other is set once, and checked
// whole.
enum type {
    WORDS,          // a struct list
    SOME_WORDS,     // the same, and a line without any is refused
    OPTIONAL_WORDS, // a struct policy_words
    TEXT,           // a char *
    DECIMAL,        // a struct policy_number
    OCTAL,          // the same
};

static bool is_account_or_group(const char *word) {
    const char *name = *word == '%' ? word + 1 : word;
    return name_is_account(name) && !strpbrk(name, "*;");
}

static bool is_harness_or_any(const char *word) {
    return text_is(word, "*") || name_is_harness(word);
}

static bool is_action(const char *word) {
    static const char *const actions[] = {"run",    "files",   "connect", "provision", "verify",
                                          "enroll", "suspend", "secrets", "projects"};
    for (size_t i = 0; i < COUNT(actions); i++)
        if (strcasecmp(word, actions[i]) == 0)
            return true;
    return false;
}

static bool is_id(const char *text) {
    return name_to_id(text, &(id_t){0});
}

static bool is_cgroup(const char *text) {
    return *text == '/' && !strstr(text, "/..") && !strpbrk(text, " \t*?[");
}

static bool is_absolute(const char *word) {
    return *word == '/';
}

static bool is_network(const char *text) {
    return network_by_name(text) != NETWORK_UNKNOWN;
}

static bool is_shareable(const char *word) {
    return !strcasecmp(word, "processes") || !strcasecmp(word, "tmp") || !strcasecmp(word, "none");
}

#define TOP(field) SECTION_TOP, offsetof(struct policy, field)
#define ALLOW(field) SECTION_ALLOW, offsetof(struct rule, field)
#define PROTECT(field) SECTION_PROTECT, offsetof(struct rule, field)

static const struct key {
    const char *name;
    enum section section;
    unsigned offset;
    enum type type;
    bool (*is_valid)(const char *);
    const char *expected; // for messages
} keys[] = {
    {"min_uid", TOP(min_uid), DECIMAL, is_id, "a plain number; write one such as 1000"},
    {"never", TOP(never), WORDS, is_account_or_group, "accounts and %groups"},
    {"cgroup", TOP(cgroup), TEXT, is_cgroup, "a cgroup; write /usher.slice/usher-runs.service"},
    {"quota_on", TOP(quota_on), SOME_WORDS, is_absolute, "absolute paths, such as /home"},
    {"members", PROTECT(members), WORDS, is_account_or_group, "accounts and %groups"},
    {"memory", PROTECT(protection.memory), TEXT, amount_is_memory,
     "a size of 1M or more; write one such as 512M, 4G or 1.5 GB"},
    {"cpu", PROTECT(protection.cpu), TEXT, amount_is_cpu, "1% or more; write 200% for two CPUs"},
    {"tasks", PROTECT(protection.tasks), TEXT, amount_is_tasks, "a count; write one such as 2000"},
    {"disk", PROTECT(protection.disk), TEXT, amount_is_disk,
     "a size of 1M or more; write one such as 500M or 20G"},
    {"network", PROTECT(protection.network), TEXT, is_network,
     "a kind of network; write listed, open or host"},
    {"share", PROTECT(protection.share), OPTIONAL_WORDS, is_shareable, "processes, tmp or none"},
    {"broker", PROTECT(protection.broker), TEXT, name_is_harness, "the name of an [upstream]"},
    {"callers", ALLOW(callers), WORDS, is_account_or_group, "accounts and %groups"},
    {"members", ALLOW(members), WORDS, is_account_or_group, "accounts and %groups"},
    {"harnesses", ALLOW(harnesses), WORDS, is_harness_or_any, "names or *"},
    {"actions", ALLOW(actions), SOME_WORDS, is_action,
     "enroll, suspend, secrets, projects, files, run, provision or verify"},
    {"pass_env", ALLOW(pass_env), WORDS, env_is_pattern, "NAME or PREFIX*"},
    {"umask", ALLOW(umask), OCTAL, name_is_umask, "an octal mask; write one such as 077 or 007"},
    // The driver and `usher check` judge these two: see driver_values.h.
    {"deny_syscalls", ALLOW(deny_syscalls), OPTIONAL_WORDS, NULL, NULL},
    {"path", ALLOW(path), TEXT, NULL, NULL},
    // No launch uses these, so usher-accounts and `usher check` judge their values.
    {"enroll_group", ALLOW(enroll_group), TEXT, NULL, NULL},
    {"enroll_prefix", ALLOW(enroll_prefix), TEXT, NULL, NULL},
    {"enroll_uids", ALLOW(enroll_uids), TEXT, NULL, NULL},
    {"project_prefix", ALLOW(project_prefix), TEXT, NULL, NULL},
    {"project_root", ALLOW(project_root), TEXT, NULL, NULL},
};

static bool take_number(struct policy_number *number, int base, const struct conf_line *line,
                        struct error *error) {
    if (number->is_set)
        return conf_refuse(error, "%s is set twice; keep one", line->key);
    *number = (struct policy_number){true, (unsigned)strtoul(line->value, NULL, base)};
    return true;
}

static bool take_value(const struct key *key, void *field, const struct conf_line *line,
                       struct error *error) {
    if (key->type == SOME_WORDS && line->words.count == 0)
        return conf_refuse(error, "%s is empty; give %s", key->name, key->expected);
    if (key->type == WORDS || key->type == SOME_WORDS)
        return conf_take_words(field, line, key->is_valid, key->expected, error);
    if (key->type == OPTIONAL_WORDS) {
        struct policy_words *optional = field;
        optional->is_set = true;
        if (key->is_valid)
            return conf_take_words(&optional->words, line, key->is_valid, key->expected, error);
        list_add_all(&optional->words, line->words.items);
        return true;
    }
    if (key->is_valid && !key->is_valid(line->value))
        return conf_refuse(error, "%s is not %s", key->name, key->expected);
    if (key->type == TEXT)
        return conf_take_once(field, line, error);
    return take_number(field, key->type == OCTAL ? 8 : 10, line, error);
}

bool keys_take(enum section section, void *values, const struct conf_line *line,
               struct error *error) {
    static const char *const places[] = {"above the first [allow NAME]", "in a rule",
                                         "in [protect]"};
    for (const struct key *key = keys; key < keys + COUNT(keys); key++)
        if (key->section == section && text_is(key->name, line->key))
            return take_value(key, (char *)values + key->offset, line, error);
    return conf_refuse(error, "unknown key '%s' %s; see the keys in usher-policy(5)", line->key,
                       places[section]);
}
