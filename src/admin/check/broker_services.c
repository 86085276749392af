#include "admin/check/broker_services.h"

#include "admin/check/broker_section.h"
#include "admin/members.h"
#include "lib/base/cleanup.h"
#include "lib/base/words.h"
#include "lib/broker/url_path.h"

#define PORT_SSH 22

// What moves a branch on GitHub, GitLab or Gitea, below any of their APIs' roots.
static const char *const api_roots[] = {"", "/api", "/api/v1", "/api/v3", "/api/v4"};
static const char *const branch_movers[] = {
    "/graphql",
    "/mcp",
    "/mcp/",
    "/repos/*/*/git/refs",
    "/repos/*/*/git/refs/",
    "/repos/*/*/contents",
    "/repos/*/*/contents/",
    "/repos/*/*/branches",
    "/repos/*/*/branches/",
    "/repos/*/*/merges",
    "/repos/*/*/merge-upstream",
    "/repos/*/*/pulls/*/merge",
    "/repos/*/*/pulls/*/update-branch",
    "/projects/*/repository/",
    "/projects/*/merge_requests/*/merge",
};

static bool is_on_git_host(const struct service *service, const struct host *host) {
    if (service->push.count == 0)
        return false;
    for (const struct service_url *url = service->read; url; url = url->next)
        if (text_is(host->name, url->host.name) || host_is_below(host, url->host.name))
            return true;
    return false;
}

// Other hosts have a /graphql too, and no branches.
static bool may_have_branches(const struct broker_config *config, const struct host *host) {
    for (const struct service *service = config->services; service; service = service->next)
        if (is_on_git_host(service, host))
            return true;
    return strstr(host->name, "github") || strstr(host->name, "gitlab");
}

static char *find_branch_mover(const char *pattern) {
    for (size_t root = 0; root < COUNT(api_roots); root++) {
        for (size_t i = 0; i < COUNT(branch_movers); i++) {
            AUTO_FREE char *mover = text_format("%s%s", api_roots[root], branch_movers[i]);
            if (url_path_overlaps(pattern, mover))
                return text_copy(mover);
        }
    }
    return NULL;
}

static void check_write(const struct broker_config *config, const struct service *service,
                        const struct service_url *url, struct findings *findings) {
    AUTO_FREE char *text = service_url_format(url);
    AUTO_FREE char *mover = find_branch_mover(url->path);
    if (mover && (service->push.count > 0 || may_have_branches(config, &url->host)))
        findings_warn(findings,
                      "%s: write = %s opens %s, which can move any branch that the key can, "
                      "whatever push says; name only the URLs that are needed",
                      service->place, text, mover);
}

static void check_read(const struct service *service, const struct service_url *url,
                       struct findings *findings) {
    AUTO_FREE char *text = service_url_format(url);
    bool is_one_word = url->path[1] && !strpbrk(url->path + 1, "/.");
    bool uses_git = text_is(url->host.name, "github.com") || text_is(url->host.name, "gitlab.com");
    bool is_for_api = text_starts(url->path, "/api/");
    bool has_key = service->key_file || service->push.count > 0;
    if (is_one_word)
        findings_note(findings,
                      "%s: read = %s covers nothing below it; if it should, end it with /",
                      service->place, text);
    if (uses_git && !is_for_api && has_key && service->auth.scheme != AUTH_BASIC)
        findings_warn(findings,
                      "%s: for git, %s takes a key only as a password; set auth = basic "
                      "x-access-token",
                      service->place, url->host.name);
}

static void check_service(const struct broker_config *config, const struct service *service,
                          gid_t group, struct findings *findings) {
    section_check_files(service->key_file, service->ca_file, group, findings);
    section_check_accounts(service->name, service->place, &service->members, &service->managers,
                           findings);
    for (const struct service_url *url = service->read; url; url = url->next)
        check_read(service, url, findings);
    for (const struct service_url *url = service->write; url; url = url->next)
        check_write(config, service, url, findings);
}

// Sorted. Where a lookup fails, section_check_accounts says so.
static struct list expand(const struct list *words) {
    struct list names = {0};
    struct error error;
    if (!members_expand_all(words, &names, &error))
        list_clear(&names);
    words_sort(&names);
    return names;
}

// Names some of the accounts that both lists take in, or gives NULL.
static char *name_common(const struct list *words, const struct list *other_words) {
    AUTO_LIST struct list names = expand(words);
    AUTO_LIST struct list others = expand(other_words);
    AUTO_LIST struct list common = {0};
    for (size_t i = 0, at = 0; i < names.count; i++) {
        while (at < others.count && strcmp(others.items[at], names.items[i]) < 0)
            at++;
        if (at < others.count && text_is(others.items[at], names.items[i]))
            list_add(&common, names.items[i]);
    }
    return common.count > 0 ? findings_name_some(&common) : NULL;
}

// With `port` 0, each URL's own counts.
static const struct host *find_covered(const struct tunnel *tunnel, const struct service_url *url,
                                       unsigned port) {
    for (; url; url = url->next) {
        struct host host = url->host;
        host.port = port > 0 ? port : host.port;
        for (const struct tunnel_target *target = tunnel->to; target; target = target->next)
            if (tunnel_target_covers(target, &host))
                return &url->host;
    }
    return NULL;
}

static void check_overlap(const struct tunnel *tunnel, const struct service *service,
                          struct findings *findings) {
    const struct host *host = find_covered(tunnel, service->read, 0);
    if (!host)
        host = find_covered(tunnel, service->write, 0);
    if (!host && service->push.count > 0)
        host = find_covered(tunnel, service->read, PORT_SSH);
    AUTO_FREE char *some = host ? name_common(&tunnel->members, &service->members) : NULL;
    if (some)
        findings_warn(findings,
                      "%s: this tunnel lets %s past the limits of the service %s at %s; take that "
                      "host out of one of them",
                      tunnel->place, some, service->name, host->name);
}

static void check_local_port(const struct tunnel *tunnel, const struct tunnel *later,
                             struct findings *findings) {
    if (tunnel->local_port == 0 || tunnel->local_port != later->local_port)
        return;
    AUTO_FREE char *some = name_common(&tunnel->members, &later->members);
    if (some)
        findings_warn(findings, "%s: for %s, the tunnel %s has this local_port too; change one",
                      later->place, some, tunnel->name);
}

void services_check(const struct broker_config *config, gid_t group, struct findings *findings) {
    for (const struct service *service = config->services; service; service = service->next)
        check_service(config, service, group, findings);
    for (const struct tunnel *tunnel = config->tunnels; tunnel; tunnel = tunnel->next) {
        section_check_accounts(tunnel->name, tunnel->place, &tunnel->members, &tunnel->managers,
                               findings);
        for (const struct service *service = config->services; service; service = service->next)
            check_overlap(tunnel, service, findings);
        for (const struct tunnel *later = tunnel->next; later; later = later->next)
            check_local_port(tunnel, later, findings);
    }
}

void services_check_networks(const struct list *on_host, struct findings *findings) {
    AUTO_BROKER_CONFIG struct broker_config config = {0};
    AUTO_LIST struct list named = {0};
    struct error error;
    if (on_host->count == 0 || !broker_config_load(&config, &error))
        return; // broker_check speaks of a faulty config
    for (const struct service *service = config.services; service; service = service->next)
        list_add_all(&named, service->members.items);
    for (const struct tunnel *tunnel = config.tunnels; tunnel; tunnel = tunnel->next)
        list_add_all(&named, tunnel->members.items);
    words_sort(&named);
    AUTO_FREE char *some = named.count > 0 ? name_common(&named, on_host) : NULL;
    if (some)
        findings_warn(findings,
                      "services and tunnels do nothing for %s, whose network is the host's; set "
                      "network = listed in [protect], or take them out of members",
                      some);
}
