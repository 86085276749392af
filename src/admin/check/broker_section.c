#include "admin/check/broker_section.h"

#include "admin/directory.h"
#include "lib/base/cleanup.h"
#include "lib/base/prefixes.h"
#include "lib/broker/key_file.h"

#include <sys/stat.h>

static bool is_open_to(const char *path, mode_t for_group, mode_t for_others, gid_t group) {
    struct stat status;
    if (stat(path, &status) != 0)
        return true; // another check speaks of that
    return status.st_mode & (status.st_gid == group ? for_group : for_others);
}

bool section_check_reach(const char *path, gid_t group, struct findings *findings) {
    for (size_t length = 0; prefixes_next(path, &length);) {
        AUTO_FREE char *part = text_format("%.*s", (int)length, path);
        bool is_open = path[length] ? is_open_to(part, S_IXGRP, S_IXOTH, group)
                                    : is_open_to(part, S_IRGRP, S_IROTH, group);
        if (!is_open) {
            findings_error(findings,
                           "the broker cannot read %s; run chgrp " BROKER_ACCOUNT
                           " and chmod g+rX on it",
                           part);
            return false;
        }
    }
    return true;
}

bool section_is_shut_to_caller(const char *path, int mode, struct findings *findings) {
    if (access(path, mode) == 0 || errno != EACCES)
        return false;
    findings_note_unchecked(findings, path);
    return true;
}

static void check_key(const char *path, gid_t group, struct findings *findings) {
    struct error error;
    if (section_is_shut_to_caller(path, F_OK, findings))
        return;
    if (!key_file_check(path, group, &error)) {
        findings_add_error(findings, &error);
        return;
    }
    if (!section_check_reach(path, group, findings) ||
        section_is_shut_to_caller(path, R_OK, findings))
        return;
    AUTO_FREE char *key = key_file_read(path, group, &error);
    if (!key)
        findings_add_error(findings, &error);
}

void section_check_account(const char *word, const char *place, struct findings *findings) {
    const struct account *account = NULL;
    const struct list *group = NULL;
    struct error error;
    bool answered = *word == '%' ? directory_find_group(word + 1, &group, &error)
                                 : directory_find_account(word, &account, &error);
    if (!answered)
        findings_add_error(findings, &error);
    else if (!account && !group)
        findings_warn(findings, "%s: '%s' is no account or group; create it, or correct it", place,
                      word);
}

static void check_names(const struct list *words, const char *place, struct findings *findings) {
    for (size_t i = 0; i < words->count; i++)
        section_check_account(words->items[i], place, findings);
}

void section_check_files(const char *key_file, const char *ca_file, gid_t group,
                         struct findings *findings) {
    if (key_file)
        check_key(key_file, group, findings);
    if (ca_file && findings_check_trust(findings, ca_file, NULL))
        section_check_reach(ca_file, group, findings);
}

void section_check_accounts(const char *name, const char *place, const struct list *members,
                            const struct list *managers, struct findings *findings) {
    check_names(members, place, findings);
    check_names(managers, place, findings);
    if (members->count == 0)
        findings_warn(findings, "%s: nobody may use %s; set its members", place, name);
}
