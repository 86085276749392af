#include "admin/check/config.h"

#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/file.h"
#include "lib/base/name.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/config/env_file.h"
#include "lib/config/trust.h"
#include "lib/profile/profile.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

static bool is_leftover(const char *name) {
    static const char *const patterns[] = {".*", "*~", "*.dpkg-*", "*.rpm*", "*.bak", "*.disabled"};
    for (size_t i = 0; i < COUNT(patterns); i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

// Adds the names, without `ending`, of the files that usher reads in `folder`.
static void list_config(const char *folder, const char *ending, struct list *stems,
                        struct findings *findings) {
    AUTO_LIST struct list names = {0};
    struct error error;
    bool exists;
    if (!findings_unless(findings, trust_path(folder, &exists, &error), &error) || !exists)
        return;
    bool listed = file_list(AT_FDCWD, folder, &names);
    if (!listed && errno == EACCES)
        list_take(&findings->notes, text_format("%s was not checked; run this as root", folder));
    else if (!listed)
        findings_error(findings, "cannot list %s: %m; make it a folder", folder);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        const char *dot = strrchr(name, '.');
        if (*name != '.' && dot && text_is(dot, ending))
            list_take(stems, text_format("%.*s", (int)(dot - name), name));
        else if (!is_leftover(name))
            findings_warn(findings, "%s/%s is not read; end its name with %s, or remove it", folder,
                          name, ending);
    }
}

static void check_policy_file(struct policy *policy, const char *file, struct findings *findings) {
    struct error error;
    if (geteuid() != 0 && access(file, R_OK) != 0 && errno == EACCES)
        list_take(&findings->notes, text_format("%s was not checked; run this as root", file));
    else
        findings_unless(
            findings, trust_path(file, NULL, &error) && policy_read(policy, file, &error), &error);
}

bool config_check_policy(struct policy *policy, struct findings *findings) {
    AUTO_LIST struct list stems = {0};
    check_policy_file(policy, PATH_POLICY, findings);
    list_config(PATH_POLICY_DIR, ".conf", &stems, findings);
    for (size_t i = 0; i < stems.count; i++) {
        AUTO_FREE char *file = text_format(PATH_POLICY_DIR "/%s.conf", stems.items[i]);
        check_policy_file(policy, file, findings);
    }
    return findings->errors.count == 0 && findings->notes.count == 0;
}

void config_check_clash(const char *draft, struct findings *findings) {
    static struct policy installed;
    struct error error;
    if (findings->errors.count == 0 && policy_load(&installed, &error) &&
        !policy_read(&installed, draft, &error))
        list_take(
            &findings->notes,
            text_format("it must replace an installed file, not join them: %s", error.message));
}

static void check_profile(const char *harness, struct findings *findings) {
    struct profile profile = {0};
    struct error error;
    if (findings_unless(findings, profile_load(harness, &profile, &error), &error) &&
        profile.file) {
        const char *program = profile.top.program;
        findings_check_open(findings, profile.file);
        if (program && !strstr(program, "${") && access(program, X_OK) != 0)
            findings_warn(findings, "%s: cannot execute %s: %m; install it, or correct program",
                          profile.file, program);
    }
    profile_clear(&profile);
}

void config_check_profiles(struct findings *findings) {
    AUTO_LIST struct list stems = {0};
    findings_check_open(findings, PATH_PROFILES);
    list_config(PATH_PROFILES, ".conf", &stems, findings);
    size_t own = stems.count;
    list_config(PATH_SHIPPED_PROFILES, ".conf", &stems, findings);
    for (size_t i = 0; i < stems.count; i++) {
        if (name_is_harness(stems.items[i]))
            check_profile(stems.items[i], findings);
        else if (i < own)
            findings_warn(findings, PATH_PROFILES "/%s.conf has no harness's name; rename it",
                          stems.items[i]);
    }
}

static void check_secret_values(const char *file, struct findings *findings) {
    AUTO_CLOSE int fd = open(file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    AUTO_LIST struct list entries = {0};
    struct error error;
    if (findings_unless(findings, env_file_read(file, fd, &entries, &error), &error) &&
        (env_get(&entries, "HOME") || env_get(&entries, "USER") || env_get(&entries, "LOGNAME")))
        findings_warn(findings, "%s sets HOME, USER or LOGNAME, which is ignored; remove that",
                      file);
}

static void check_secrets_of(const char *name, struct findings *findings) {
    AUTO_FREE char *file = text_format(PATH_SECRETS "/%s.env", name);
    struct account account = {0};
    struct error error;
    struct stat status;
    if (!account_find(name, &account, &error) || !text_is(account.name, name))
        findings_warn(findings, "%s is for no account's own name; rename or remove it", file);
    account_clear(&account);
    if (!findings_unless(findings, trust_path(file, NULL, &error), &error))
        return;
    if (stat(file, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_mode & (S_IRWXG | S_IRWXO))
        findings_error(findings, "%s is not a file for root alone; chmod 600 it", file);
    else if (geteuid() == 0)
        check_secret_values(file, findings);
}

void config_check_secrets(struct findings *findings) {
    AUTO_LIST struct list stems = {0};
    struct stat status;
    if (stat(PATH_SECRETS, &status) == 0 && status.st_mode & (S_IRWXG | S_IRWXO))
        findings_warn(findings, "others than root can look into " PATH_SECRETS "; chmod 700 it");
    list_config(PATH_SECRETS, ".env", &stems, findings);
    for (size_t i = 0; i < stems.count; i++)
        check_secrets_of(stems.items[i], findings);
}
