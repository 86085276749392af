#include "unit/unit.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/broker/amount.h"
#include "lib/broker/broker_config.h"
#include "lib/broker/key_file.h"
#include "lib/broker/upstream_url.h"

#define UPSTREAM "[upstream a]\napi = openai\nkey_file = /k\n"
#define SERVICE "[service s]\nread = https://a/\n"

static struct error error;

static bool parse(const char *text, struct broker_config *config) {
    return broker_config_parse("f", text, strlen(text), config, &error);
}

TEST(a_config_as_an_editor_may_save_it) {
    AUTO_BROKER_CONFIG struct broker_config config = {0};
    assert_true(parse("\ufeff[Upstream team]\r\n API = Anthropic # the first\r\n\r\n"
                      "key_file=/k\r\nbudget = $0.50/Day, 1.5m/MONTH\r\n"
                      "[price claude-*]\r\ninput = $3\r\noutput = 15\r\ncache_write = 3.75",
                      &config));
    const struct upstream *team = broker_config_upstream(&config, "team");
    assert_string_equal(team->api, "anthropic");
    assert_string_equal(team->url, "https://api.anthropic.com");
    assert_int_equal(team->budget.limits[0].amount, NANOS_IN_DOLLAR / 2);
    assert_int_equal(team->budget.limits[1].amount, 1500000);
    assert_int_equal(team->budget.limits[1].period, PERIOD_MONTH);
    const long long rates[] = {3000000, 15000000, 300000, 3750000, 6000000};
    const struct price *price = price_find(config.prices, "Claude-x");
    const struct rates complete = price_complete(price, NULL, "anthropic");
    assert_memory_equal(complete.tokens, rates, sizeof rates);
    assert_null(price_find(config.prices, "gpt"));
}

TEST(a_price_takes_what_it_leaves_out_from_the_shipped_one) {
    AUTO_BROKER_CONFIG struct broker_config config = {0};
    assert_true(parse("[price own]\ninput = 1\noutput = 5\npriority = 3X\n"
                      "[price listed other]\ninput = 2\noutput = 8\ncache_read = 0.5\n"
                      "priority = 2x\nfast = 6x\nweb_search = $0.01",
                      &config));
    const struct rates rates =
        price_complete(config.prices, price_find(config.prices, "other"), "openai");
    const long long tokens[] = {1000000, 5000000, 250000, 1000000, 1000000};
    assert_memory_equal(rates.tokens, tokens, sizeof tokens);
    assert_int_equal(rates.tiers[TIER_PRIORITY], 3 * RATE_SCALE);
    assert_int_equal(rates.tiers[TIER_FAST], 6 * RATE_SCALE);
    assert_int_equal(rates.tiers[TIER_FLEX], RATE_SCALE);
    assert_int_equal(rates.fees[TOOL_WEB_SEARCH], RATE_SCALE / 100);
}

static const char *const faults[][2] = {
    {"api = openai", "f:1: unknown key 'api' above"},
    {"max_runs = 0", "from 1 to"},
    {"max_runs = 1\nmax_runs = 1", "f:2: max_runs is set twice"},
    {"[allow a]", "unknown section"},
    {"[upstream]", "needs a name"},
    {"\n[upstream a]\nkey_file = /k", "f:2: this upstream has no api"},
    {"[upstream a]\napi = xai", "not known"},
    {"[upstream a]\nkey_file = sk-pasted", "f:2: key_file is not an absolute path;"},
    {UPSTREAM UPSTREAM, "f:4: f:1 has this name"},
    {UPSTREAM "url = https://a\nurl = https://b", "twice"},
    {UPSTREAM "members = *", "accounts and %groups"},
    {UPSTREAM "budget =", "empty"},
    {UPSTREAM "budget = $1,000/month", "no space or comma"},
    {UPSTREAM "budget = $-1/day", "not a budget"},
    {UPSTREAM "budget = $5k/day", "not a budget"},
    {UPSTREAM "budget = 1.5/day", "not a budget"},
    {UPSTREAM "budget = 99999999999999999999/day", "not a budget"},
    {UPSTREAM "budget = $1/day\nbudget = $2/day", "f:5: there are two limits"},
    {UPSTREAM "budget = unlimited $1/day", "unlimited and has a limit"},
    {UPSTREAM "budget = unlimited/day $1/day", "unlimited and has a limit"},
    {UPSTREAM "auth = bearer sk-pasted", "keep the key in key_file"},
    {UPSTREAM "auth = basic a:b", "not known"},
    {UPSTREAM "auth = header a:", "no header's name"},
    {UPSTREAM "auth = bearer\nauth = bearer", "twice"},
    {UPSTREAM "header = X-Team", "no value"},
    {UPSTREAM "header = X Team: a", "no value"},
    {UPSTREAM "header = Host: a", "sets host itself"},
    {UPSTREAM "header = authorization: a", "carries the key"},
    {UPSTREAM "provider_tools = web_search all", "'all' does not belong"},
    {UPSTREAM "[service a]", "f:4: f:1 has this name"},
    {SERVICE "[tunnel s]", "f:1 has this name"},
    {"[service]", "this service needs a name"},
    {"[service s]", "f:1: this service has no URL"},
    {"[service s]\nwrite = https://a/\npush = x", "has no read"},
    {SERVICE "to = a:1", "unknown key 'to' in a service"},
    {SERVICE "read = example.com", "a URL is not"},
    {SERVICE "read = https://user:secret@example.com/", "with no user"},
    {SERVICE "read = https://*.example.com/", "no * in the host"},
    {SERVICE "read = \"https://a/ https://b/\"", "quotes make one word"},
    {SERVICE "read = https://a/?b", "no query"},
    {SERVICE "read = https://a/b/../c", "a segment of dots"},
    {SERVICE "read = https://a/b*", "one whole segment"},
    {SERVICE "read = https://a/${USER}/", "only in push"},
    {SERVICE "read = https://localhost/", "use a [tunnel]"},
    {SERVICE "write = http://169.254.0.9/", "use a [tunnel]"},
    {SERVICE "read = http://b/\nkey_file = /k", "http would show"},
    {SERVICE "write = http://b/\nheader = A: b", "http would show"},
    {SERVICE "header = Authorization: b", "carries the key"},
    {SERVICE "push = refs/heads/a", "without refs/heads/"},
    {SERVICE "push = agents/$USER/*", "does not belong"},
    {SERVICE "push = agents/", "does not belong"},
    {SERVICE "push = a[bc]", "does not belong"},
    {SERVICE "placeholder = GH_TOKEN=secret", "with no value"},
    {SERVICE "placeholder = LD_PRELOAD", "tokens' variables"},
    {"[tunnel t]", "leads nowhere"},
    {"[tunnel t]\nto = db", "with the port"},
    {"[tunnel t]\nto = *:443", "*.DOMAIN:PORT"},
    {"[tunnel t]\nto = *.10.0.0.1:443", "*.DOMAIN:PORT"},
    {"[tunnel t]\nto = 0.0.0.0:80", "write localhost"},
    {"[tunnel t]\nto = a:1\nlocal_port = 80", "from 1024 to 65535"},
    {"[tunnel t]\nto = a:1 b:1\nlocal_port = 5432", "one host only"},
    {"[tunnel t]\nto = *.a:1\nlocal_port = 5432", "one host only"},
    {"[upstream None]", "rename"},
    {"[price]", "names no model"},
    {"[price a]\nfast = 6", "with the x"},
    {"[price a]\nlong_context = 200k", "digits alone"},
    {"[price a]\ninput = 1\noutput = 1\nlong_context_input = 2x", "no long_context"},
    {"[price a]\ninput = 1", "f:1: this price has no output"},
    {"[price a]\ninput = 1\ninput = 1", "twice"},
    {"[price a]\ninput = 3,75", "not a price"},
    {"[price a]\ninput = 0.0000001", "not a price"},
    {"[price a]\nthinking = 1", "unknown key"},
    {"[price a]\n[price b A]", "f:1 has this price"},
};

TEST(faults_name_the_line_and_the_cause) {
    for (size_t i = 0; i < COUNT(faults); i++) {
        AUTO_BROKER_CONFIG struct broker_config config = {0};
        if (parse(faults[i][0], &config))
            fail_msg("accepted %s", faults[i][0]);
        assert_contains(error.message, faults[i][1]);
    }
}

TEST(plain_http_is_for_loopback_alone) {
    static const char *const urls[][2] = {
        {"HTTPS://a.example/", "https://a.example"},
        {"https://a.example:8443/proxy/v1/", "https://a.example:8443/proxy"},
        {"https://v1", "https://v1"},
        {"http://127.0.0.2:80", "http://127.0.0.2:80"},
        {"http://[::1]", "http://[::1]"},
        {"http://localhost:1", "http://localhost:1"},
        {"http://a.example", NULL},
        {"http://127.0.0.1.example", NULL},
        {"http://127.0.0.1@a.example", NULL},
        {"http://127.0.0.1:80@a.example", NULL},
        {"http://[::2]", NULL},
        {"https://a.example/v1?api-version=1&a=b", "https://a.example?api-version=1&a=b"},
        {"https://a.example?a#b", NULL},
        {"https://a.example?", NULL},
        {"http://localhost?@a.example", NULL},
        {"https://a.example:0", NULL},
        {"https://", NULL},
        {"a.example", NULL},
        {"file:///etc/passwd", NULL},
    };
    for (size_t i = 0; i < COUNT(urls); i++) {
        AUTO_FREE char *url = upstream_url_parse(urls[i][0], &error);
        assert_string_equal(url ? url : "refused", urls[i][1] ? urls[i][1] : "refused");
    }
}

TEST(a_key_file_holds_the_key_alone) {
    static const char *const keys[][2] = {
        {"\ufeff sk-made-up\r\n\r\n", "sk-made-up"},
        {"ABCDEFGH==\n", "ABCDEFGH=="},
        {"", NULL},
        {"sk-made\nsk-other", NULL},
        {"\"sk-made-up\"", NULL},
        {"sk-made-up\u00a0", NULL},
        {"API_KEY=sk-made-up", NULL},
    };
    for (size_t i = 0; i < COUNT(keys); i++) {
        AUTO_FREE char *key = key_file_parse("f", keys[i][0], strlen(keys[i][0]), &error);
        assert_string_equal(key ? key : "refused", keys[i][1] ? keys[i][1] : "refused");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_config_as_an_editor_may_save_it),
        cmocka_unit_test(a_price_takes_what_it_leaves_out_from_the_shipped_one),
        cmocka_unit_test(faults_name_the_line_and_the_cause),
        cmocka_unit_test(plain_http_is_for_loopback_alone),
        cmocka_unit_test(a_key_file_holds_the_key_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
