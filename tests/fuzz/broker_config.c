// broker.conf is refused with its file and line, or holds only what the broker can use unchecked.
// The same bytes are tried as a key file.
#include "fuzz.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/broker/broker_config.h"
#include "lib/broker/key_file.h"

static void check_upstream(const struct upstream *upstream) {
    const char *url = upstream->url;
    bool is_local = text_starts(url, "http://127.") || text_starts(url, "http://[::1]") ||
                    strncasecmp(url, "http://localhost", strlen("http://localhost")) == 0;
    REQUIRE((is_local || text_starts(url, "https://")) && !strpbrk(url, "@#\\ "));
    REQUIRE(!upstream->key_file || *upstream->key_file == '/');
    REQUIRE(upstream->max_requests > 0);
    for (size_t i = 0; i < upstream->budget.count; i++)
        REQUIRE(upstream->budget.limits[i].amount >= 0);
}

static void check_service(const struct service *service) {
    REQUIRE(service->read || service->write);
    REQUIRE(!service->key_file || service_takes_keys(service));
    for (const struct service_url *url = service->read; url; url = url->next) {
        AUTO_FREE char *text = service_url_format(url);
        struct host host;
        bool is_plain;
        const char *path = host_parse_url(text, &host, &is_plain);
        REQUIRE(path && text_is(path, url->path) && host_equals(&host, &url->host));
    }
}

static void check_key(const char *text, size_t size) {
    struct error error;
    AUTO_FREE char *key = key_file_parse("file", text, size, &error);
    REQUIRE(!key || (strlen(key) >= KEY_SHORTEST && !strpbrk(key, "\r\n ")));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BROKER_CONFIG struct broker_config config = {0};
    struct error error;
    check_key((const char *)data, size);
    if (!broker_config_parse("file", (const char *)data, size, &config, &error)) {
        REQUIRE(error.code == ERROR_BAD_CONFIG && text_starts(error.message, "file:"));
        return 0;
    }
    for (const struct upstream *upstream = config.upstreams; upstream; upstream = upstream->next)
        check_upstream(upstream);
    for (const struct service *service = config.services; service; service = service->next)
        check_service(service);
    for (const struct tunnel *tunnel = config.tunnels; tunnel; tunnel = tunnel->next)
        REQUIRE(tunnel->to && tunnel->to->host.port > 0);
    for (const struct price *price = config.prices; price; price = price->next) {
        const struct rates rates = price_complete(price, config.prices, "anthropic");
        for (enum token_kind kind = 0; kind < TOKEN_KINDS; kind++)
            REQUIRE(rates.tokens[kind] >= 0);
    }
    return 0;
}
