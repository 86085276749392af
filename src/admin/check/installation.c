#include "admin/check/installation.h"

#include "admin/store/digest.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/config/conf.h"
#include "lib/config/trust.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

static bool check_trust(const char *path, struct findings *findings) {
    struct error error;
    return findings_unless(findings, trust_path(path, NULL, &error), &error);
}

static void check_programs(struct findings *findings) {
    struct statvfs mount;
    struct stat status;
    if (check_trust(PATH_ROOT, findings) && stat(PATH_ROOT, &status) == 0 &&
        !(status.st_mode & S_ISUID))
        findings_error(findings, PATH_ROOT " is not setuid; chmod 4755 it");
    findings_check_open(findings, PKGLIBEXECDIR);
    if (statvfs(PATH_ROOT, &mount) == 0 && mount.f_flag & ST_NOSUID)
        findings_error(findings, PATH_ROOT " is on a nosuid mount; remount it with suid, or "
                                           "install usher elsewhere");
    if (check_trust(PATH_DRIVER, findings) && stat(PATH_DRIVER, &status) == 0 &&
        (status.st_mode & ALLPERMS) != 0711)
        findings_error(findings, PATH_DRIVER " must be executable and not readable, so that "
                                             "members cannot trace it; chmod 711 it");
}

struct pam_groups {
    bool account, session;
};

static void check_pam_line(char *line, int number, struct pam_groups *has,
                           struct findings *findings) {
    line[strcspn(line, "#")] = '\0';
    line += strspn(line, " \t-");
    bool includes_all = text_starts(line, "@include");
    has->account = has->account || !strncasecmp(line, "account", strlen("account")) ||
                   (includes_all && !strstr(line, "session"));
    has->session = has->session || !strncasecmp(line, "session", strlen("session")) ||
                   (includes_all && !strstr(line, "account"));
    if (strstr(line, "pam_systemd") || strstr(line, "common-session"))
        findings_warn(findings,
                      PATH_PAM_FILE ":%d: usher never closes a session, which this needs; use "
                                    "pam_limits, pam_env and the like by themselves",
                      number);
}

static void check_pam(struct findings *findings) {
    struct pam_groups has = {0};
    struct stat other;
    if (check_trust(PATH_PAM_DIR "/other", findings) && stat(PATH_PAM_DIR "/other", &other) == 0 &&
        other.st_size > 0)
        findings_error(findings, PATH_PAM_DIR "/other could let in whom the PAM file does not; "
                                              "empty it");
    if (!check_trust(PATH_PAM_DIR "/usher", findings))
        return;
    AUTO_FREE char *text = file_read(PATH_PAM_FILE, CONF_MAX_FILE, NULL);
    if (!text) {
        findings_error(findings, "cannot read " PATH_PAM_FILE ": %m; chmod 644 it");
        return;
    }
    char *rest = text;
    for (int number = 1; rest; number++)
        check_pam_line(strsep(&rest, "\n"), number, &has, findings);
    if (!has.account || !has.session)
        findings_error(findings, PATH_PAM_FILE " has no %s line, so nobody is let in; add one",
                       has.account ? "session" : "account");
}

// glibc passes on only the last service's failure, so an earlier one's outage reads as "no
// members".
static void check_group_services(char *services, struct findings *findings) {
    const char *remote = NULL;
    char *rest;
    for (char *word = strtok_r(services, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest)) {
        AUTO_FREE char *fenced = text_format(" %s ", word);
        if (strcasestr(word, "[unavail=return"))
            remote = NULL;
        if (strpbrk(word, "[=]"))
            continue;
        if (remote)
            findings_warn(findings,
                          "/etc/nsswitch.conf: while %s is down, its groups on the never list seem "
                          "empty; on the group line, write [UNAVAIL=return] after it",
                          remote);
        remote = strstr(" ldap sss winbind nis ", fenced) ? word : NULL;
    }
}

static void check_nss(struct findings *findings) {
    AUTO_FREE char *text = file_read("/etc/nsswitch.conf", CONF_MAX_FILE, NULL);
    for (char *rest = text; rest;) {
        char *line = strsep(&rest, "\n");
        line[strcspn(line, "#")] = '\0';
        if (text_starts(line, "group:"))
            check_group_services(line + strlen("group:"), findings);
    }
}

static void check_store(struct findings *findings) {
    AUTO_LIST struct list harnesses = {0};
    struct statvfs mount;
    struct error error;
    bool exists;
    if (!findings_unless(findings,
                         trust_path(PATH_STORE, &exists, &error) && store_list(&harnesses, &error),
                         &error))
        return;
    findings_check_open(findings, STORE_FORMAT_FILE);
    findings_check_open(findings, STORE_OBJECTS);
    if (statvfs(PATH_STORE, &mount) == 0 && mount.f_flag & ST_NOEXEC)
        findings_warn(findings, PATH_STORE
                      " is on a noexec mount, so only copies can run; mount it with exec");
    for (size_t i = 0; i < harnesses.count; i++) {
        AUTO_FREE char *record = text_format(STORE_HARNESSES "/%s", harnesses.items[i]);
        AUTO_VERSIONS struct versions versions = {0};
        findings_check_open(findings, record);
        if (!findings_unless(findings, store_read(harnesses.items[i], &versions, &error), &error))
            continue;
        if (versions.count > 0 && !digest_check(&versions.items[0], &error))
            findings_error(findings, "%s: %s", harnesses.items[i], error.message);
        if (versions.count > 1 && !digest_check(&versions.items[1], &error))
            findings_warn(findings, "the previous %s: %s", harnesses.items[i], error.message);
    }
}

void installation_check(struct findings *findings) {
    check_programs(findings);
    check_pam(findings);
    check_nss(findings);
    check_store(findings);
}
