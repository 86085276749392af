#include "admin/check/config.h"

#include "admin/check/records.h"
#include "admin/directory.h"
#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/file.h"
#include "lib/base/name.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/base/words.h"
#include "lib/config/env_file.h"
#include "lib/config/secret_files.h"
#include "lib/policy/driver_values.h"
#include "lib/profile/profile.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

static bool is_members_folder(const char *folder, const char *ending) {
    return text_is(folder, PATH_SECRETS) && text_is(ending, ".d");
}

static bool is_leftover(const char *name) {
    static const char *const patterns[] = {".*", "*~", "*.dpkg-*", "*.rpm*", "*.bak", "*.disabled"};
    for (size_t i = 0; i < COUNT(patterns); i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

// Adds the names, without `ending`, of the files that usher reads in `folder`. False if there may
// be more.
static bool list_config(const char *folder, const char *ending, struct list *stems,
                        struct findings *findings) {
    AUTO_LIST struct list names = {0};
    bool exists;
    if (!findings_check_trust(findings, folder, &exists))
        return false;
    if (exists && !file_list(AT_FDCWD, folder, &names)) {
        if (errno == EACCES)
            findings_note_unchecked(findings, folder);
        else
            findings_error(findings, "cannot list %s: %m; make it a folder", folder);
        return false;
    }
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        const char *dot = strrchr(name, '.');
        if (*name != '.' && dot && (text_is(dot, ending) || is_members_folder(folder, dot)))
            list_take(stems, text_format("%.*s", (int)(dot - name), name));
        else if (!is_leftover(name))
            findings_warn(findings, "%s/%s is not read; end its name with %s, or remove it", folder,
                          name, ending);
    }
    return true;
}

static bool read_policy_file(struct policy *policy, const char *file, struct findings *findings) {
    struct error error;
    if (policy_read(policy, file, &error) &&
        conf_read(file, driver_values_check_line, NULL, &error))
        return true;
    findings_add_error(findings, &error);
    return false;
}

static bool check_policy_file(struct policy *policy, const char *file, struct findings *findings) {
    if (geteuid() != 0 && access(file, R_OK) != 0 && errno == EACCES) {
        findings_note_unchecked(findings, file);
        return false;
    }
    if (!findings_check_trust(findings, file, NULL))
        return false;
    return read_policy_file(policy, file, findings);
}

bool config_check_policy(struct policy *policy, struct findings *findings) {
    AUTO_LIST struct list stems = {0};
    bool whole = check_policy_file(policy, PATH_POLICY, findings);
    if (!list_config(PATH_POLICY_DIR, ".conf", &stems, findings))
        whole = false;
    for (size_t i = 0; i < stems.count; i++) {
        AUTO_FREE char *file = text_format(PATH_POLICY_DIR "/%s.conf", stems.items[i]);
        if (!check_policy_file(policy, file, findings))
            whole = false;
    }
    return whole;
}

bool config_check_draft(struct policy *policy, const char *draft, struct findings *findings) {
    static struct policy installed;
    struct error error;
    if (!read_policy_file(policy, draft, findings))
        return false;
    if (policy_load(&installed, &error) && !policy_read(&installed, draft, &error))
        findings_note(findings, "it must replace an installed file, not join them: %s",
                      error.message);
    return true;
}

static void check_profile_file(const struct profile *profile, struct findings *findings) {
    const char *program = profile->top.program;
    findings_check_open(findings, profile->file);
    if (program && !strstr(program, "${") && access(program, X_OK) != 0)
        findings_warn(findings, "%s: cannot execute %s: %m; install it, or correct program",
                      profile->file, program);
}

static void check_profile(const char *harness, struct list *harnesses, struct findings *findings) {
    struct profile profile = {0};
    struct error error;
    if (!profile_load(harness, &profile, &error))
        findings_add_error(findings, &error);
    else if (profile.file)
        check_profile_file(&profile, findings);
    if (profile_any_program(&profile))
        list_add(harnesses, harness);
    profile_clear(&profile);
}

void config_check_profiles(struct list *harnesses, struct findings *findings) {
    AUTO_LIST struct list stems = {0};
    findings_check_open(findings, PATH_PROFILES);
    list_config(PATH_PROFILES, ".conf", &stems, findings);
    size_t own = stems.count;
    list_config(PATH_SHIPPED_PROFILES, ".conf", &stems, findings);
    for (size_t i = 0; i < stems.count; i++) {
        if (name_is_harness(stems.items[i]))
            check_profile(stems.items[i], harnesses, findings);
        else if (i < own)
            findings_warn(findings, PATH_PROFILES "/%s.conf has no harness's name; rename it",
                          stems.items[i]);
    }
}

static void check_secret_values(const char *file, struct findings *findings) {
    AUTO_CLOSE int fd = open(file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    AUTO_LIST struct list entries = {0};
    struct error error;
    if (!env_file_read(file, fd, &entries, &error))
        findings_add_error(findings, &error);
    else if (env_get(&entries, "HOME") || env_get(&entries, "USER") || env_get(&entries, "LOGNAME"))
        findings_warn(findings, "%s sets HOME, USER or LOGNAME, which is ignored; remove that",
                      file);
}

static void check_secrets_file(const char *file, struct findings *findings) {
    struct stat status;
    if (!findings_check_trust(findings, file, NULL))
        return;
    if (stat(file, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_mode & (S_IRWXG | S_IRWXO))
        findings_error(findings, "%s is not a file for root alone; chmod 600 it", file);
    else if (geteuid() == 0)
        check_secret_values(file, findings);
}

static bool is_accounts_own(const char *name) {
    const struct account *account;
    struct error error;
    if (!directory_find_account(name, &account, &error) || !account)
        return false;
    return text_is(account->name, name);
}

static void check_secrets_of(const char *name, struct findings *findings) {
    AUTO_FREE char *first = secret_files_part(name, SECRETS_DEFAULT_PART);
    AUTO_FREE char *folder = secret_files_folder(name);
    AUTO_LIST struct list parts = {0};
    bool has_first = file_exists(first);
    if (!is_accounts_own(name) && !records_account_is_lost(name))
        findings_warn(findings, "%s is for no account's own name; rename or remove it",
                      has_first ? first : folder);
    if (has_first)
        check_secrets_file(first, findings);
    list_config(folder, ".env", &parts, findings);
    for (size_t i = 0; i < parts.count; i++) {
        AUTO_FREE char *file = text_format("%s/%s.env", folder, parts.items[i]);
        check_secrets_file(file, findings);
    }
}

void config_check_secrets(struct findings *findings) {
    AUTO_LIST struct list stems = {0};
    struct stat status;
    if (stat(PATH_SECRETS, &status) == 0 && status.st_mode & (S_IRWXG | S_IRWXO))
        findings_warn(findings, "others than root can look into " PATH_SECRETS "; chmod 700 it");
    list_config(PATH_SECRETS, ".env", &stems, findings);
    words_sort(&stems);
    for (size_t i = 0; i < stems.count; i++)
        check_secrets_of(stems.items[i], findings);
}
