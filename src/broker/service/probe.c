#include "broker/service/probe.h"

#include "broker/back/dial.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/broker/egress.h"
#include "lib/policy/decide.h"

#define PATIENCE_SECONDS 10L
#define POLL_MS 1000

struct probe {
    struct probe *next;
    const char *place; // of its section
    struct dial dial;
    bool only_resolves;
    CURL *curl;
};

static int refuse_to_connect(void *context, curl_socket_t socket, curlsocktype purpose) {
    (void)context, (void)socket, (void)purpose;
    return CURL_SOCKOPT_ERROR;
}

// Gives NULL if the section has that host already.
static struct probe *add_probe(struct probe **last, const char *place, const struct dial *dial) {
    for (; *last; last = &(*last)->next)
        if ((*last)->place == place && host_equals(&(*last)->dial.host, &dial->host))
            return NULL;
    struct probe *probe = allocated(calloc(1, sizeof *probe));
    AUTO_FREE char *url = host_format_url(&dial->host, dial->is_plain, "/");
    *probe = (struct probe){.place = place, .dial = *dial, .curl = allocated(curl_easy_init())};
    curl_easy_setopt(probe->curl, CURLOPT_URL, url);
    curl_easy_setopt(probe->curl, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(probe->curl, CURLOPT_TIMEOUT, PATIENCE_SECONDS);
    curl_easy_setopt(probe->curl, CURLOPT_PRIVATE, probe);
    *last = probe;
    return probe;
}

static void add_urls(struct probe **probes, const struct service *service,
                     const struct service_url *url) {
    for (; url; url = url->next) {
        const struct dial dial = {
            .host = url->host, .widest = SCOPE_PRIVATE, .is_plain = url->is_plain};
        struct probe *probe = add_probe(probes, service->place, &dial);
        if (probe && service->ca_file) {
            curl_easy_setopt(probe->curl, CURLOPT_CAPATH, NULL);
            curl_easy_setopt(probe->curl, CURLOPT_CAINFO, service->ca_file);
        }
    }
}

// Databases and sshd ban a client that keeps connecting and says nothing.
static void add_targets(struct probe **probes, const struct tunnel *tunnel) {
    for (const struct tunnel_target *target = tunnel->to; target; target = target->next) {
        const struct dial dial = {.host = target->host, .widest = egress_scope(target)};
        if (target->is_wildcard || *dial_find_proxy(&dial))
            continue;
        struct probe *probe = add_probe(probes, tunnel->place, &dial);
        if (!probe)
            continue;
        probe->only_resolves = true;
        curl_easy_setopt(probe->curl, CURLOPT_SOCKOPTFUNCTION, refuse_to_connect);
    }
}

static void report(const struct probe *probe, CURLcode result, struct list *warnings) {
    const struct dial *dial = &probe->dial;
    AUTO_FREE char *host = host_format(&dial->host, PORT_HTTPS);
    if (result == CURLE_OK || (probe->only_resolves && dial->has_allowed))
        return;
    if (dial_was_refused(dial))
        list_take(warnings, text_format("%s: %s", probe->place, dial->refusal.message));
    else if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE)
        list_take(warnings, text_format("%s: the broker does not trust the certificate of %s; "
                                        "check the name, or name its authority in ca_file",
                                        probe->place, host));
    else
        list_take(warnings, text_format("%s: the broker cannot reach %s (%s); check the name, and "
                                        "whether the broker's unit needs a proxy",
                                        probe->place, host, curl_easy_strerror(result)));
}

static void run_all(struct probe *probes, struct list *warnings) {
    CURLM *all = allocated(curl_multi_init());
    int count = 0;
    for (struct probe *probe = probes; probe; probe = probe->next)
        if (dial_set_up(&probe->dial, probe->curl))
            curl_multi_add_handle(all, probe->curl);
    while (curl_multi_perform(all, &count) == CURLM_OK && count > 0)
        curl_multi_poll(all, NULL, 0, POLL_MS, NULL);
    for (const CURLMsg *ended; (ended = curl_multi_info_read(all, &count));) {
        void *probe = NULL;
        curl_easy_getinfo(ended->easy_handle, CURLINFO_PRIVATE, &probe);
        report(probe, ended->data.result, warnings);
    }
    while (probes) {
        struct probe *probe = probes;
        probes = probe->next;
        curl_multi_remove_handle(all, probe->curl);
        curl_easy_cleanup(probe->curl);
        free(probe);
    }
    curl_multi_cleanup(all);
}

static bool manages(struct account *account, const struct list *managers) {
    struct error ignored;
    return account->uid == 0 || decide_listed(managers, account, &ignored) == YES;
}

void probe_hosts(const struct broker_config *config, struct account *manager,
                 struct list *warnings) {
    struct probe *probes = NULL;
    for (const struct service *service = config->services; service; service = service->next) {
        if (!manages(manager, &service->managers))
            continue;
        add_urls(&probes, service, service->read);
        add_urls(&probes, service, service->write);
    }
    for (const struct tunnel *tunnel = config->tunnels; tunnel; tunnel = tunnel->next)
        if (manages(manager, &tunnel->managers))
            add_targets(&probes, tunnel);
    run_all(probes, warnings);
}
