#include "broker/visit.h"

#include "broker/budget_report.h"
#include "broker/gate.h"
#include "broker/log.h"
#include "broker/proxy/server.h"
#include "broker/registration.h"
#include "broker/usage_report.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/output/json.h"

static void refuse(const struct visit *visit, enum error_code code, const char *message) {
    json_t *text = json_from_text(message);
    message_send(visit->socket,
                 json_pack("{s:s, s:o}", "error", error_name(code), "message", text));
}

static bool take_place(struct visit *visit, struct error *error) {
    socklen_t size = sizeof visit->peer;
    if (getsockopt(visit->socket, SOL_SOCKET, SO_PEERCRED, &visit->peer, &size) != 0)
        return error_set(error, ERROR_SYSTEM, "the broker cannot tell who asks: %m; try again");
    if (!gate_load_config(&visit->config, error))
        return false;
    if (!claim_open(&visit->claim))
        return error_set(error, ERROR_SYSTEM, "the broker cannot open its locks: %m; restart it");
    if (!claim_place(&visit->claim, PLACE_VISIT, visit->peer.uid, visit->config.max_runs))
        return error_set(error, ERROR_BROKER_REFUSED,
                         "this account already has %lld runs or connections at the broker; end "
                         "some, or ask an admin to raise max_runs",
                         visit->config.max_runs);
    return true;
}

bool visit_begin(struct visit *visit) {
    struct error error;
    if (take_place(visit, &error))
        return true;
    refuse(visit, ERROR_BROKER_REFUSED, error.message);
    return false;
}

void visit_turn_away(const struct visit *visit) {
    static const char message[] = "the broker cannot start a process; raise its limits";
    log_line("%s", message);
    refuse(visit, ERROR_BROKER_UNAVAILABLE, message);
}

static bool read_request(struct visit *visit, const char **ask, struct error *error) {
    json_int_t version = 0;
    // First, or a member's many subordinate uids could each keep processes waiting.
    if (!gate_find_account(visit->peer.uid, &visit->account, error))
        return false;
    if (!message_receive(visit->socket, &visit->message, error))
        return false;
    json_unpack(visit->message.request, "{s:I, s:s}", "version", &version, "ask", ask);
    if (version != BROKER_VERSION)
        return error_set(error, ERROR_BROKER_REFUSED,
                         "the broker does not speak this request's version; install the same "
                         "release of usher and usher-broker, and restart the broker");
    return true;
}

static void serve_registration(struct visit *visit) {
    struct run run = {.listener = -1};
    struct error error;
    json_t *answer = registration_answer(visit, &run, &error);
    if (!answer) {
        refuse(visit, ERROR_BROKER_REFUSED, error.message);
        return;
    }
    message_send(visit->socket, answer);
    close(visit->socket);
    visit->socket = -1;
    if (run.listener >= 0)
        server_serve(&run);
}

static void serve_report(struct visit *visit, json_t *report(struct visit *, struct error *)) {
    struct error error;
    json_t *rows = report(visit, &error);
    if (rows)
        message_send(visit->socket, json_pack("{s:o}", "rows", rows));
    else
        refuse(visit, error.code, error.message);
}

void visit_serve(struct visit *visit) {
    struct error error;
    const char *ask = "";
    if (!read_request(visit, &ask, &error))
        refuse(visit, ERROR_BROKER_REFUSED, error.message);
    else if (text_is(ask, "register"))
        serve_registration(visit);
    else if (text_is(ask, "usage"))
        serve_report(visit, usage_report);
    else if (text_is(ask, "budget"))
        serve_report(visit, budget_report);
    else
        refuse(visit, ERROR_BROKER_REFUSED, "the broker knows no such request; upgrade it");
}

void visit_clear(struct visit *visit) {
    cleanup_fd(&visit->socket);
    claim_close(&visit->claim);
    broker_config_clear(&visit->config);
    json_decref(visit->message.request);
    account_clear(&visit->account);
}
