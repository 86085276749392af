#include "broker/connection.h"

#include "broker/access.h"
#include "broker/back/back.h"
#include "broker/budget_report.h"
#include "broker/health_report.h"
#include "broker/keys/changes.h"
#include "broker/keys/report.h"
#include "broker/log.h"
#include "broker/proxy_grant.h"
#include "broker/registration.h"
#include "broker/settings.h"
#include "broker/traffic/report.h"
#include "broker/usage_report.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/output/json.h"

static void refuse(const struct connection *connection, enum error_code code, const char *message) {
    json_t *text = json_from_text(message);
    message_send(connection->socket,
                 json_pack("{s:s, s:o}", "error", error_name(code), "message", text));
}

static bool take_slot(struct connection *connection, struct error *error) {
    socklen_t size = sizeof connection->peer;
    if (getsockopt(connection->socket, SOL_SOCKET, SO_PEERCRED, &connection->peer, &size) != 0)
        return error_set(error, ERROR_SYSTEM, "the broker cannot tell who asks: %m; try again");
    long long most = settings_refresh()->max_runs;
    if (!locks_open(&connection->locks))
        return error_set(error, ERROR_SYSTEM, "the broker cannot open its locks: %m; restart it");
    if (!locks_take_slot(&connection->locks, SLOT_CONNECTION, connection->peer.uid, most))
        return error_set(error, ERROR_BROKER_REFUSED,
                         "this account already has %lld runs or connections at the broker; end "
                         "some, or ask an admin to raise max_runs",
                         most);
    return true;
}

bool connection_begin(struct connection *connection) {
    struct error error;
    if (take_slot(connection, &error))
        return true;
    refuse(connection, ERROR_BROKER_REFUSED, error.message);
    return false;
}

void connection_refuse(const struct connection *connection) {
    static const char message[] = "the broker cannot start a process; raise its limits";
    log_line("%s", message);
    refuse(connection, ERROR_BROKER_UNAVAILABLE, message);
}

static bool read_request(struct connection *connection, const char **ask, struct error *error) {
    json_int_t version = 0;
    // First, or a member's many subordinate uids could each keep processes waiting.
    if (!access_find_account(connection->peer.uid, &connection->account, error))
        return false;
    if (!message_receive(connection->socket, &connection->message, error))
        return false;
    json_unpack(connection->message.request, "{s:I, s:s}", "version", &version, "ask", ask);
    if (version != BROKER_VERSION)
        return error_set(error, ERROR_BROKER_REFUSED,
                         "the broker does not speak this request's version; install the same "
                         "release of usher and usher-broker, and restart the broker");
    return true;
}

static json_t *register_run(struct connection *connection, struct run *run, struct error *error) {
    const struct run fresh = *run;
    json_t *answer = registration_answer(connection, run, error);
    if (!registration_awaits_ports(connection, answer))
        return answer;
    message_clear(&connection->message);
    message_send(connection->socket, answer);
    connection->has_told_ports = true;
    *run = fresh;
    if (!message_receive(connection->socket, &connection->message, error))
        return NULL;
    return registration_answer(connection, run, error);
}

static void serve_registration(struct connection *connection) {
    struct run run = {.control = -1, .presence.fd = -1, .network = NETWORK_LISTED};
    struct error error;
    json_t *answer = register_run(connection, &run, &error);
    if (!answer) {
        proxy_grant_release(&run);
        refuse(connection, ERROR_BROKER_REFUSED, error.message);
        return;
    }
    message_send(connection->socket, answer);
    close(connection->socket);
    connection->socket = -1;
    if (run.control >= 0)
        back_serve(&run);
}

static json_t *find_rows(struct connection *connection, const char *ask, struct error *error) {
    static const struct {
        const char *ask;
        json_t *(*answer)(struct connection *, struct error *);
    } table[] = {
        {"usage", usage_report},          {"budget", budget_report},
        {"credit", budget_report},        {"health", health_report},
        {"traffic", traffic_report},      {"key-list", key_report},
        {"key-set", key_changes_set},     {"key-unset", key_changes_unset},
        {"key-erase", key_changes_erase},
    };
    for (size_t i = 0; i < COUNT(table); i++)
        if (text_is(ask, table[i].ask))
            return table[i].answer(connection, error);
    error_format(error, ERROR_BROKER_REFUSED, "the broker knows no such request; upgrade it");
    return NULL;
}

static void serve_rows(struct connection *connection, const char *ask) {
    struct error error;
    json_t *rows = find_rows(connection, ask, &error);
    if (rows)
        message_send(connection->socket, json_pack("{s:o}", "rows", rows));
    else
        refuse(connection, error.code, error.message);
}

void connection_serve(struct connection *connection) {
    struct error error;
    const char *ask = "";
    if (!read_request(connection, &ask, &error))
        refuse(connection, ERROR_BROKER_REFUSED, error.message);
    else if (text_is(ask, "register"))
        serve_registration(connection);
    else
        serve_rows(connection, ask);
}

void connection_close(struct connection *connection) {
    cleanup_fd(&connection->socket);
    locks_close(&connection->locks);
    message_clear(&connection->message);
    account_clear(&connection->account);
}
