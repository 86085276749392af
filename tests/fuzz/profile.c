// A profile is refused with its file and line, or holds only what the driver can use unchecked.
#include "fuzz.h"

#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/name.h"
#include "lib/base/text.h"
#include "lib/profile/apis.h"
#include "lib/profile/profile.h"

static void check_value(const char *value, bool is_path) {
    AUTO_FREE char *expanded = env_expand(value, "/home/alice", "alice", 1000);
    REQUIRE(expanded && (!is_path || *expanded == '/'));
}

static void check_values(const struct list *values, bool are_paths) {
    for (size_t i = 0; i < values->count; i++)
        check_value(values->items[i], are_paths);
}

static void check_for_broker(const struct list *values, bool may_hold_token) {
    for (size_t i = 0; i < values->count; i++) {
        AUTO_FREE char *filled = api_fill_in(values->items[i], "http://127.0.0.1:1", "usher-0");
        check_value(filled, false);
        REQUIRE(may_hold_token || !api_uses_token(values->items[i]));
    }
}

static void check_api(const struct profile_section *section) {
    REQUIRE(api_variables(section->api) && !section->program && !section->condition);
    check_for_broker(&section->args, false);
    check_for_broker(&section->set_env, true);
}

static void check_section(const struct profile_section *section) {
    if (section->condition)
        check_value(section->condition, true);
    if (section->program)
        check_value(section->program, true);
    check_values(&section->path_prefix, true);
    check_values(&section->state_dirs, true);
    check_values(&section->args, false);
    check_values(&section->set_env, false);
    for (size_t i = 0; i < section->set_env.count; i++)
        REQUIRE(strchr(section->set_env.items[i], '=') && *section->set_env.items[i] != '=');
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct profile profile = {0};
    struct error error;
    if (conf_parse("file", (const char *)data, size, profile_take_line, &profile, &error)) {
        for (const struct profile_section *at = &profile.top; at; at = at->next) {
            if (at->api)
                check_api(at);
            else
                check_section(at);
        }
    } else {
        REQUIRE(error.code == ERROR_BAD_CONFIG && text_starts(error.message, "file:"));
    }
    profile_clear(&profile);
    return 0;
}
