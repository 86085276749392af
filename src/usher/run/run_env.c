#include "usher/run/run_env.h"

#include "lib/base/cleanup.h"
#include "lib/base/descriptor.h"
#include "lib/base/env.h"
#include "lib/base/name.h"
#include "lib/base/text.h"
#include "lib/base/words.h"
#include "lib/config/env_file.h"
#include "lib/config/env_secret.h"

#include <fcntl.h>

// No message shows any part of a bad word: it may be a secret with its name left off.
static bool check_word(const char *word, const struct launch *launch, struct error *error) {
    AUTO_FREE char *name = words_name(word);
    if (!name_is_variable(name))
        return error_set(error, ERROR_USAGE,
                         "--env does not start with a variable's name; write NAME[=VALUE]");
    // usher-root would refuse these too, but when root calls it, the loader would obey them first.
    if (launch->member && env_never_passes(name))
        return error_set(error, ERROR_ENV_NOT_ALLOWED,
                         "%.80s never passes to a member; set it in the profile or the rule", name);
    return true;
}

bool run_env_check(const struct run_options *options, struct error *error) {
    for (size_t i = 0; i < options->env_words.count; i++)
        if (!check_word(options->env_words.items[i], &options->launch, error))
            return false;
    return true;
}

int run_env_descriptor(const char *path) {
    if (text_starts(path, "/dev/fd/"))
        return descriptor_parse(path + strlen("/dev/fd/"));
    return text_is(path, "/dev/stdin") ? STDIN_FILENO : -1;
}

// A descriptor is taken as it is, since a socket or another account's pipe would not reopen. One
// above stdio is used up, so that the harness does not inherit it.
static int open_env_file(const char *path) {
    int fd = run_env_descriptor(path);
    if (fd > STDERR_FILENO)
        return fd;
    if (fd >= 0)
        return fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
}

static void offer(const char *word, struct launch *launch) {
    list_take(&launch->variables, words_name(word));
    if (strchr(word, '='))
        env_put(&launch->env, word);
}

static bool offer_file(const char *path, struct launch *launch, struct error *error) {
    AUTO_LIST struct list entries = {0};
    AUTO_CLOSE int fd = open_env_file(path);
    if (!env_file_read(path, fd, &entries, error))
        return false;
    for (size_t i = 0; i < entries.count; i++) {
        AUTO_FREE char *name = words_name(entries.items[i]);
        if (!check_word(name, launch, error))
            return false;
        offer(entries.items[i], launch);
        list_add(&launch->driver_options.from_files, name);
        const char *value = entries.items[i] + strlen(name) + strlen("=");
        if (env_secret_may_be(name, value))
            list_add(&launch->file_values, value);
    }
    return true;
}

bool run_env_build(struct run_options *options, struct error *error) {
    if (!run_env_check(options, error))
        return false;
    list_add_all(&options->launch.env, environ);
    for (size_t i = 0; i < options->env_files.count; i++)
        if (!offer_file(options->env_files.items[i], &options->launch, error))
            return false;
    for (size_t i = 0; i < options->env_words.count; i++)
        offer(options->env_words.items[i], &options->launch);
    return true;
}
