#include "root/environment.h"

#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/io.h"
#include "lib/base/name.h"
#include "lib/base/text.h"
#include "lib/config/env_file.h"
#include "lib/config/secret_files.h"
#include "lib/config/trust.h"
#include "lib/profile/profile_file.h"
#include "lib/protocol/protocol.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#define MAX_PASSED 1000

void environment_take(struct list *offered) {
    offered->items = environ;
    while (environ[offered->count])
        offered->count++;
    clearenv();
}

void environment_wipe(const struct list *offered) {
    for (size_t i = 0; i < offered->count; i++)
        explicit_bzero(offered->items[i], strlen(offered->items[i]));
}

// The driver checks the rest of the profile, as the member.
static bool take_pass_env(void *patterns, const struct conf_line *line, struct error *error) {
    if (!text_is(line->key, "pass_env"))
        return true;
    return conf_take_words(patterns, line, env_is_pattern, "NAME or PREFIX*", error);
}

static bool may_pass(const struct list *patterns, const char *name) {
    return name_is_variable(name) && !env_never_passes(name) && env_matches(patterns->items, name);
}

static bool gather_patterns(const struct request *request, const struct rule *rule,
                            bool caller_is_root, struct list *patterns, struct error *error) {
    static char *const always[] = {"TERM",     "COLORTERM", "NO_COLOR", "LANG",
                                   "LANGUAGE", "LC_*",      "TZ",       NULL};
    AUTO_FREE char *profile = NULL;
    list_add_all(patterns, always);
    list_add_all(patterns, caller_is_root ? request->variables.items : rule->pass_env.items);
    if (!profile_file_find(request->harness, &profile, error))
        return false;
    if (!profile)
        return true;
    return conf_read(profile, take_pass_env, patterns, error);
}

bool environment_filter(const struct list *offered, const struct request *request,
                        const struct rule *rule, bool caller_is_root, struct list *passed,
                        struct error *error) {
    AUTO_LIST struct list patterns = {0};
    if (request->variables.count > MAX_PASSED)
        return error_set(error, ERROR_USAGE, "over %d variables are named; pass fewer", MAX_PASSED);
    if (!gather_patterns(request, rule, caller_is_root, &patterns, error))
        return false;
    for (size_t i = 0; i < request->variables.count; i++)
        if (!may_pass(&patterns, request->variables.items[i]))
            return error_set(error, ERROR_ENV_NOT_ALLOWED,
                             "rule '%s' does not pass %.80s; leave it out, or add it to pass_env",
                             rule->name, request->variables.items[i]);
    for (size_t i = 0; i < offered->count; i++) {
        const char *entry = offered->items[i];
        AUTO_FREE char *name = allocated(strndup(entry, strcspn(entry, "=")));
        // Of two entries with one name the first counts, as it does for getenv.
        if (strchr(entry, '=') && may_pass(&patterns, name) && !env_get(passed, name))
            list_add(passed, entry);
        if (passed->count > MAX_PASSED)
            return error_set(error, ERROR_USAGE, "over %d variables pass; unset some", MAX_PASSED);
    }
    return true;
}

void environment_build(const struct account *member, const struct rule *rule,
                       const struct list *from_pam, const struct list *passed, struct list *env) {
    env_set(env, "SHELL", member->shell);
    env_set(env, "PATH", rule->path ? rule->path : POLICY_DEFAULT_PATH);
    list_add_all(env, passed->items);
    // pam_env can be told to read a file of the member's, whose LD_PRELOAD would run in the driver
    // ahead of the seccomp filter.
    for (size_t i = 0; i < from_pam->count; i++)
        list_take(env, text_format(FROM_PAM "%s", from_pam->items[i]));
}

// From file to file, so that it is never in root's memory. A part that was cleared just now is
// none.
static bool append_secrets(const char *file, int joined, struct error *error) {
    struct stat status;
    bool exists;
    if (!trust_path(file, &exists, error))
        return false;
    AUTO_CLOSE int fd = open(file, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 && errno == ENOENT)
        return true;
    if (fd < 0 || fstat(fd, &status) != 0)
        return conf_refuse(error, "cannot open %s: %m; repair it", file);
    if (!S_ISREG(status.st_mode) || status.st_mode & (S_IRWXG | S_IRWXO))
        return conf_refuse(error, "%s is not a file for root alone; chmod 600 it", file);
    if (status.st_size > ENV_FILE_MAX_SIZE)
        return error_set(error, ERROR_BAD_ENV_FILE, "%s is over 1 MiB; make it smaller", file);
    size_t size = (size_t)status.st_size;
    AUTO_FREE char *head = text_format("%zu %s", size, file);
    if (!write_all(joined, head, strlen(head) + 1) ||
        sendfile(joined, fd, NULL, size) != status.st_size)
        return error_cannot(error, "copy", file);
    return true;
}

bool environment_open_secrets(const struct account *member, int *fd, struct error *error) {
    AUTO_LIST struct list files = {0};
    if (!secret_files_list(member->name, &files, error))
        return false;
    if (files.count == 0)
        return true;
    *fd = memfd_create("secrets", 0);
    if (*fd < 0)
        return error_cannot(error, "copy", "the member's secrets");
    for (size_t i = 0; i < files.count; i++)
        if (!append_secrets(files.items[i], *fd, error))
            return false;
    return true;
}
