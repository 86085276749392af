#include "driver/no_push.h"

#include "driver/git_settings.h"
#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/paths.h"

#define REFUSAL                                                                                    \
    "usher has turned pushing off for this run (--no-push); leave the commits for a person"

static const char *const credentials[] = {
    "GH_TOKEN",      "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN",
    "SSH_AUTH_SOCK", "GIT_ASKPASS",  "SSH_ASKPASS"};

// A pre-push hook would not do: --no-verify skips it, a harness may turn hooks off, and the only
// way to add one from outside replaces all of the repository's own.
static const struct git_setting settings[] = {
    // Only commands that push read these two, and they stop at a value that they do not know. The
    // first makes `git push` print the value. `git send-pack` reads only the second.
    {"push.recurseSubmodules", REFUSAL},
    {"push.gpgSign", REFUSAL},
    // For a program that sets those two itself: a push goes nowhere, unless there is a pushurl.
    {"url./dev/null/pushing-is-turned-off-by-usher/.pushInsteadOf", ""},
    {"credential.helper", ""},
};

bool no_push_apply(struct list *env, struct error *error) {
    for (size_t i = 0; i < COUNT(credentials); i++)
        env_unset(env, credentials[i]);
    env_set(env, "GH_CONFIG_DIR", PATH_NO_PUSH "/gh");
    env_set(env, "GIT_TERMINAL_PROMPT", "0");
    for (size_t i = 0; i < COUNT(settings); i++)
        if (!git_settings_add(env, &settings[i], error))
            return false;
    return true;
}
