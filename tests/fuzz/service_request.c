// Three lines: a host, a method and a target. A host has one spelling, and what is allowed stays
// inside the service however a server decodes it.
#include "fuzz.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/broker/request_judge.h"
#include "lib/broker/url_path.h"

#include <fnmatch.h>

#define ORIGIN "https://git.example"
#define CONFIG "[service s]\nread = " ORIGIN "/acme/\nwrite = " ORIGIN "/api/acme/*/pulls\npush = x"

static void check_host(const struct host *host) {
    AUTO_FREE char *text = host_format(host, 0);
    struct host again;
    REQUIRE(host_parse(text, 0, &again) && host_equals(host, &again));
    REQUIRE(!strpbrk(host->name, "@%/\\ []") && address_scope_of_host(host) <= SCOPE_NONE);
}

static void check_url(const char *method, const struct judgement *judgement) {
    REQUIRE(text_starts(judgement->url, ORIGIN "/") && !strpbrk(judgement->url, " #\r\n"));
    const char *target = judgement->url + strlen(ORIGIN);
    AUTO_FREE char *path = allocated(strndup(target, strcspn(target, "?")));
    AUTO_FREE char *once = url_decode(path);
    AUTO_FREE char *twice = url_decode(once);
    const char *fault;
    AUTO_FREE char *again = url_path_parse(path, strlen(path), &fault);
    REQUIRE(again && text_is(again, path) && text_is(once, twice));
    REQUIRE(!strstr(once, "/../") && !strpbrk(once, "\\;?#"));
    if (fnmatch("/api/acme/*/pulls*", once, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
        return;
    REQUIRE(text_starts(once, "/acme/") || text_starts(once, "/acme.git/"));
    REQUIRE(text_is(method, "GET") || text_is(method, "HEAD") || judgement->kind == JUDGED_PUSH);
}

static void check_request(const struct host *host, const char *method, const char *target) {
    static struct broker_config config;
    static char *type[] = {"Content-Type", "application/x-git-receive-pack-request", NULL};
    struct error error;
    if (!config.services)
        REQUIRE(broker_config_parse("file", CONFIG, strlen(CONFIG), &config, &error));
    const struct permits permits = {.member = "alice",
                                    .network = NETWORK_LISTED,
                                    .services = (const struct service *[]){config.services, NULL},
                                    .tunnels = (const struct tunnel *[]){NULL}};
    const struct list headers = {.items = type, .count = 2};
    const struct judged_request request = {
        .host = host, .method = method, .target = target, .headers = &headers};
    AUTO_JUDGEMENT struct judgement judgement = request_judge(&permits, &request);
    if (judgement.kind == JUDGED_REFUSED)
        REQUIRE(!judgement.url && strstr(judgement.refusal.message, host->name));
    else
        check_url(method, &judgement);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = allocated(strndup((const char *)data, size));
    char *target = text;
    const char *authority = strsep(&target, "\n");
    const char *method = strsep(&target, "\n");
    struct host host;
    if (!host_parse(authority, PORT_HTTPS, &host))
        return 0;
    check_host(&host);
    if (target)
        check_request(&host, method, target);
    return 0;
}
