#include "broker/back/passage.h"

#include "broker/access.h"
#include "broker/back/transfer.h"
#include "broker/network.h"
#include "broker/settings.h"
#include "lib/base/text.h"
#include "lib/policy/suspension.h"

#include <stdlib.h>

static bool find_permits(struct run *run, struct account *account, struct permits *permits,
                         struct error *error) {
    if (!run_is_alive(run))
        return error_set(error, ERROR_BROKER_REFUSED, "this run has ended; start a new one");
    if (!access_find_account(run->uid, account, error))
        return false;
    if (!suspension_check(account->uid, account->name, error))
        return false;
    if (!network_find(account, &run->network, error))
        return false;
    if (network_is_hosts())
        return error_set(error, ERROR_BROKER_REFUSED,
                         "the policy now has network = host for %s, so the broker is no way out; "
                         "start a new run",
                         account->name);
    return permits_find(settings_refresh(), account, run->network, permits, error);
}

bool passage_find_permits(struct exchange *exchange, struct account *account,
                          struct permits *permits) {
    struct error error;
    if (find_permits(exchange->run, account, permits, &error))
        return true;
    exchange_refuse_for(exchange, &error);
    return false;
}

struct passage passage_begin(const struct exchange *exchange) {
    const struct run *run = exchange->run;
    return (struct passage){
        .row = {.time_ms = traffic_clock_ms(),
                .uid = run->uid,
                .member = run->member,
                .run_id = run->run_id,
                .request_id = run->request_id,
                .is_refused = true},
        .method = text_copy(exchange->method),
        .host = text_copy(exchange->target),
    };
}

static void replace(char **text, const char *by) {
    free(*text);
    *text = by ? text_copy(by) : NULL;
}

void passage_set_method(struct passage *passage, const char *method) {
    replace(&passage->method, method);
}

void passage_set_host(struct passage *passage, const struct host *host) {
    replace(&passage->host, host->name);
    passage->row.port = host->port;
}

void passage_set_section(struct passage *passage, const char *name) {
    replace(&passage->section, name);
}

bool passage_tick(struct exchange *exchange) {
    if (exchange->transfer && exchange->channel < 0 && !transfer_is_resolving(exchange->transfer))
        transfer_cut(exchange);
    return false;
}

void passage_end(struct passage *passage) {
    passage->row.method = passage->method;
    passage->row.host = passage->host;
    passage->row.service = passage->section;
    if (passage->row.member)
        traffic_record(&passage->row);
    free(passage->method);
    free(passage->host);
    free(passage->section);
    *passage = (struct passage){0};
}
