#include "broker/back/dial.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <netdb.h>

static struct ifaddrs *own_addresses;

static bool find_own_addresses(struct dial *dial) {
    struct ifaddrs *fresh = NULL;
    if (getifaddrs(&fresh) != 0)
        return error_set(&dial->refusal, ERROR_SYSTEM,
                         "the broker cannot list this machine's addresses: %m; ask an admin to let "
                         "it use AF_NETLINK");
    if (own_addresses)
        freeifaddrs(own_addresses);
    own_addresses = fresh;
    return true;
}

static bool allows(struct dial *dial, const struct sockaddr *address) {
    return address_check(&dial->host, address, own_addresses, dial->widest, &dial->refusal);
}

// Called for each address of the name, which is then the very one that is dialled.
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *to) {
    struct dial *dial = context;
    (void)purpose;
    if (!find_own_addresses(dial) || !allows(dial, &to->addr)) {
        dial->has_refused = true;
        return CURL_SOCKET_BAD;
    }
    dial->has_allowed = true;
    return socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
}

// A kept connection may have been made for a request that was allowed more.
// NOLINTNEXTLINE(readability-non-const-parameter): the type is libcurl's
static int check_connection(void *context, char *server, char *client, int server_port,
                            int client_port) {
    const struct addrinfo numeric = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    struct dial *dial = context;
    struct addrinfo *found = NULL;
    (void)client, (void)server_port, (void)client_port;
    if (getaddrinfo(server, NULL, &numeric, &found) != 0)
        return CURL_PREREQFUNC_ABORT;
    bool knows_own = own_addresses || find_own_addresses(dial);
    dial->has_allowed = knows_own && allows(dial, found->ai_addr);
    dial->has_refused = !dial->has_allowed;
    freeaddrinfo(found);
    return dial->has_allowed ? CURL_PREREQFUNC_OK : CURL_PREREQFUNC_ABORT;
}

static const char *first_set(const char *const *names) {
    for (; *names; names++) {
        const char *value = getenv(*names);
        if (value && *value)
            return value;
    }
    return "";
}

static bool is_exempt(const struct host *host) {
    static const char *const names[] = {"no_proxy", "NO_PROXY", NULL};
    AUTO_FREE char *copy = text_copy(first_set(names));
    char *rest = copy;
    const char *word;
    while ((word = strsep(&rest, ", "))) {
        struct host listed;
        if (text_is(word, "*") || text_is(word, host->name))
            return true;
        if (!host_parse(word + strspn(word, "*."), host->port, &listed))
            continue;
        if (listed.port != host->port)
            continue;
        if (text_is(listed.name, host->name) || host_is_below(host, listed.name))
            return true;
    }
    return false;
}

// libcurl would choose by the same variables, but does not tell whether it has.
const char *dial_find_proxy(const struct dial *dial) {
    static const char *const plain[] = {"http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY", NULL};
    static const char *const other[] = {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY",
                                        NULL};
    if (address_scope_of_host(&dial->host) == SCOPE_LOCAL || is_exempt(&dial->host))
        return "";
    return first_set(dial->is_plain ? plain : other);
}

bool dial_set_up(struct dial *dial, CURL *curl) {
    const char *proxy = dial_find_proxy(dial);
    if (curl_easy_setopt(curl, CURLOPT_PROXY, proxy) != CURLE_OK)
        return false;
    if (*proxy)
        return curl_easy_setopt(curl, CURLOPT_NOPROXY, "") == CURLE_OK;
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, dial);
    curl_easy_setopt(curl, CURLOPT_PREREQDATA, dial);
    if (curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_socket) != CURLE_OK)
        return false;
    return curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, check_connection) == CURLE_OK;
}
