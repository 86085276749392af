#include "admin/check/sssd.h"

#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/file.h"
#include "lib/config/conf.h"

#include <ctype.h>
#include <glob.h>

#define SSSD_CONF "/etc/sssd/sssd.conf"

// Not read with conf_read, which refuses much that SSSD accepts.
struct sssd_config {
    struct list domains;  // the NAME of each [domain/NAME]
    struct list settings; // SECTION/KEY=VALUE
};

static char *trim(char *text) {
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, " \t");
}

static void add_domain(struct sssd_config *config, const char *section) {
    if (!text_starts(section, "domain/"))
        return;
    const char *name = section + strlen("domain/");
    if (!list_has(&config->domains, name))
        list_add(&config->domains, name);
}

static void take_text(struct sssd_config *config, char *rest) {
    const char *section = "";
    if (text_starts(rest, "\ufeff"))
        rest += strlen("\ufeff");
    while (rest) {
        char *line = trim(strsep(&rest, "\n"));
        if (*line == '[') {
            line[strcspn(line, "]")] = '\0';
            section = trim(line + 1);
            add_domain(config, section);
        } else if (strchr(line, '=')) { // a comment becomes a key that nobody asks for
            AUTO_FREE char *name = text_format("%s/%s", section, trim(strsep(&line, "=")));
            env_set(&config->settings, name, trim(line));
        }
    }
}

// The files in conf.d override the main one.
static void read_config(struct sssd_config *config, struct findings *findings) {
    glob_t files = {0};
    glob(SSSD_CONF, GLOB_NOCHECK, NULL, &files);
    glob("/etc/sssd/conf.d/*.conf", GLOB_APPEND, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        AUTO_FREE char *text = file_read(files.gl_pathv[i], CONF_MAX_FILE, NULL);
        if (text)
            take_text(config, text);
        else if (errno == EACCES)
            findings_note_unchecked(findings, files.gl_pathv[i]);
    }
    globfree(&files);
}

// Whether the setting, which may be a list, has this word.
static bool setting_has(const struct sssd_config *config, const char *section, const char *key,
                        const char *word) {
    AUTO_FREE char *name = text_format("%s/%s", section, key);
    const char *value = env_get(&config->settings, name);
    AUTO_FREE char *words = text_copy(value ? value : "");
    for (char *rest = words; rest;)
        if (strcasecmp(trim(strsep(&rest, ",")), word) == 0)
            return true;
    return false;
}

static bool is_enabled(const struct sssd_config *config, const char *section, const char *domain) {
    if (setting_has(config, section, "enabled", "false"))
        return false;
    if (setting_has(config, section, "enabled", "true"))
        return true;
    return !env_get(&config->settings, "sssd/domains") ||
           setting_has(config, "sssd", "domains", domain);
}

// Group policy refuses a service that is mapped to none of Windows's logon rights.
static bool group_policy_refuses(const struct sssd_config *config, const char *section) {
    static const char *const rights[] = {
        "interactive", "remote_interactive", "network", "batch", "service", "permit"};
    if (setting_has(config, section, "ad_gpo_access_control", "permissive") ||
        setting_has(config, section, "ad_gpo_access_control", "disabled"))
        return false;
    if (setting_has(config, section, "ad_gpo_map_deny", "+usher"))
        return true;
    for (size_t i = 0; i < COUNT(rights); i++) {
        AUTO_FREE char *map = text_format("ad_gpo_map_%s", rights[i]);
        if (setting_has(config, section, map, "+usher") ||
            setting_has(config, section, "ad_gpo_default_right", rights[i]))
            return false;
    }
    return true;
}

static void check_domain(const struct sssd_config *config, const char *domain,
                         struct findings *findings) {
    AUTO_FREE char *section = text_format("domain/%s", domain);
    if (!is_enabled(config, section, domain))
        return;
    if (setting_has(config, section, "access_provider", "ad") &&
        group_policy_refuses(config, section))
        findings_note(findings,
                      "SSSD's [%s] has access_provider = ad, which refuses every domain member "
                      "until the service usher is mapped to a logon right; add "
                      "ad_gpo_map_remote_interactive = +usher to " SSSD_CONF,
                      section);
    if (setting_has(config, section, "access_provider", "ipa"))
        findings_note(findings,
                      "SSSD's [%s] has access_provider = ipa, which refuses a domain member unless "
                      "an HBAC rule allows the service usher; add it with ipa hbacsvc-add and ipa "
                      "hbacrule-add-service, and try usher check -u MEMBER",
                      section);
    if (setting_has(config, section, "access_provider", "ldap") &&
        setting_has(config, section, "ldap_access_order", "authorized_service"))
        findings_note(findings,
                      "SSSD's [%s] has authorized_service in ldap_access_order, which refuses a "
                      "member whose entry does not name the service; add authorizedService: usher "
                      "to their entries",
                      section);
}

void sssd_check(struct findings *findings) {
    struct sssd_config config = {0};
    read_config(&config, findings);
    for (size_t i = 0; i < config.domains.count; i++)
        check_domain(&config, config.domains.items[i], findings);
    list_clear(&config.domains);
    list_clear(&config.settings);
}
