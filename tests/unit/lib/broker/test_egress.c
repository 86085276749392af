#include "unit/unit.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/broker/egress.h"

#include <netdb.h>

static const char *const spellings[][2] = {
    {"Example.COM", "example.com:443"},
    {"example.com.:080", "example.com:80"},
    {"a_b.xn--e1afmkfd.1x", "a_b.xn--e1afmkfd.1x:443"},
    {"2130706433", "127.0.0.1:443"},
    {"0X7F.1.", "127.0.0.1:443"},
    {"0177.0.0.01:1", "127.0.0.1:1"},
    {"[0:0::0001]", "[::1]:443"},
    {"[::FFFF:7f00:1]:2", "127.0.0.1:2"},
};

static const char *const no_hosts[] = {
    "",           ".",           "a..",     ".a",        "a..b",
    "a:",         "a:0",         "a:65536", "a:+1",      "a:1:1",
    "u@a",        "a:1@b",       "a/b",     "a%2eb",     "a b",
    "a\\b",       "a.1",         "08",      "1.2.3.256", "1.2.3.4.5",
    "::1",        "[::1",        "[::1]x",  "[1.2.3.4]", "[fe80::1%eth0]",
    "\u00e4.com", "127.0.0.1 x", "*.a",
};

TEST(a_host_has_one_spelling) {
    struct host host;
    for (size_t i = 0; i < COUNT(spellings); i++) {
        assert_true(host_parse(spellings[i][0], PORT_HTTPS, &host));
        AUTO_FREE char *text = host_format(&host, 0);
        assert_string_equal(text, spellings[i][1]);
    }
    for (size_t i = 0; i < COUNT(no_hosts); i++)
        if (host_parse(no_hosts[i], PORT_HTTPS, &host))
            fail_msg("took '%s' for %s", no_hosts[i], host.name);
    AUTO_FREE char *long_name = text_format("%060d.%060d.%060d.%060d.%060dx", 0, 0, 0, 0, 0);
    assert_false(host_parse(long_name, PORT_HTTPS, &host));
    assert_false(host_parse("no-port", 0, &host));
}

static const char *const addresses[] = {
    [SCOPE_PUBLIC] = "203.0.113.1 172.15.255.255 172.32.0.0 100.128.0.0 2001:db8::1 "
                     "::ffff:203.0.113.1 64:ff9b::203.0.113.1",
    [SCOPE_PRIVATE] = "10.0.0.1 172.16.0.0 172.31.255.255 192.168.1.1 100.64.0.1 198.19.0.1 "
                      "fd12::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::1 2001::1",
    [SCOPE_LOCAL] = "127.0.0.1 127.9.9.9 ::1 169.254.0.9 febf::1 fd00:ec2::9 ::ffff:127.0.0.1 "
                    "64:ff9b::a9fe:9 64:ff9b:1::7f00:1 2002:7f00:1:: 203.0.113.7 "
                    "::ffff:203.0.113.7",
    [SCOPE_NONE] =
        "0.0.0.0 0.1.2.3 :: ::127.0.0.1 ::ffff:0.0.0.0 224.0.0.1 255.255.255.255 ff02::1",
};

static struct addrinfo *numeric(const char *text) {
    struct addrinfo *found = NULL;
    assert_int_equal(
        getaddrinfo(text, NULL, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found), 0);
    return found;
}

TEST(an_address_has_its_scope_in_every_form) {
    struct addrinfo *this_host = numeric("203.0.113.7");
    struct ifaddrs second = {.ifa_addr = this_host->ai_addr};
    const struct ifaddrs own = {.ifa_next = &second};
    for (enum scope scope = 0; scope < COUNT(addresses); scope++) {
        AUTO_FREE char *texts = text_copy(addresses[scope]);
        for (char *rest = texts; rest;) {
            const char *text = strsep(&rest, " ");
            struct addrinfo *address = numeric(text);
            if (address_scope(address->ai_addr, &own) != scope)
                fail_msg("%s has not the scope %u", text, scope);
            freeaddrinfo(address);
        }
    }
    freeaddrinfo(this_host);
}

#define CONFIG                                                                                     \
    "[service s]\nmembers = alice\nread = https://git.example/a/\nwrite = http://plain.example/\n" \
    "[service theirs]\nmembers = bob\nread = https://bob.example/\n"                               \
    "[tunnel t]\nmembers = alice\nto = *.example:22 git.example:443 localhost:8080 10.0.0.1:5"

static const struct {
    const char *host;
    enum network network;
    enum egress_kind kind;
    enum scope widest;
} connections[] = {
    {"GIT.example.", NETWORK_LISTED, EGRESS_SERVICE, SCOPE_PRIVATE},
    {"plain.example:80", NETWORK_OPEN, EGRESS_SERVICE, SCOPE_PRIVATE},
    {"a.b.example:22", NETWORK_LISTED, EGRESS_TUNNEL, SCOPE_PRIVATE},
    {"localhost:8080", NETWORK_LISTED, EGRESS_TUNNEL, SCOPE_LOCAL},
    {"0xa.1:5", NETWORK_LISTED, EGRESS_TUNNEL, SCOPE_LOCAL},
    {"bob.example", NETWORK_OPEN, EGRESS_TUNNEL, SCOPE_PUBLIC},
    {"bob.example", NETWORK_LISTED, EGRESS_REFUSED, 0},
    {"git.example:444", NETWORK_LISTED, EGRESS_REFUSED, 0},
    {"example:22", NETWORK_LISTED, EGRESS_REFUSED, 0},
    {"notexample:22", NETWORK_LISTED, EGRESS_REFUSED, 0},
    {"git.example", NETWORK_HOST, EGRESS_REFUSED, 0},
    {"localhost:8081", NETWORK_OPEN, EGRESS_REFUSED, 0},
    {"a.localhost", NETWORK_OPEN, EGRESS_REFUSED, 0},
    {"10.0.0.1", NETWORK_OPEN, EGRESS_REFUSED, 0},
};

TEST(a_connection_is_a_services_or_a_tunnels_or_refused) {
    AUTO_BROKER_CONFIG struct broker_config config = {0};
    struct account alice = {.name = "alice", .uid = 1000};
    struct error error;
    struct host host;
    assert_true(broker_config_parse("f", CONFIG, strlen(CONFIG), &config, &error));
    for (size_t i = 0; i < COUNT(connections); i++) {
        AUTO_PERMITS struct permits permits = {0};
        assert_true(permits_find(&config, &alice, connections[i].network, &permits, &error));
        assert_true(host_parse(connections[i].host, PORT_HTTPS, &host));
        const struct egress egress = egress_find(&permits, &host);
        if (egress.kind != connections[i].kind || egress.widest != connections[i].widest)
            fail_msg("%s: kind %u, scope %u", connections[i].host, egress.kind, egress.widest);
        assert_int_equal(egress.is_plain, host.port == PORT_HTTP);
        if (egress.kind == EGRESS_REFUSED) {
            assert_contains(egress.refusal.message, host.name);
            assert_contains(egress.refusal.message, "; ask an admin");
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_host_has_one_spelling),
        cmocka_unit_test(an_address_has_its_scope_in_every_form),
        cmocka_unit_test(a_connection_is_a_services_or_a_tunnels_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
