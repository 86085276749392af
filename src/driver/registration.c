#include "driver/registration.h"

#include "driver/listeners.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/name.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/broker/broker_config.h"
#include "lib/output/json.h"
#include "lib/profile/apis.h"

#include <fcntl.h>

enum {
    PATIENCE_SECONDS = 30, // the broker looks the member up, as usher-root does
};

struct registration {
    const struct request *request;
    const char *required; // the policy's upstream, or NULL
    struct list apis;     // those that the profile knows
    bool wants_proxy;     // and has not got it yet
    int reservation;
};

struct question {
    const char *upstream;       // or NULL
    struct listeners listeners; // none where nothing is to be held
};

static void add_text(json_t *request, const char *name, const char *text) {
    if (text && *text)
        json_object_set_new(request, name, json_from_text(text));
}

static json_t *call_broker(int broker, const struct registration *it,
                           const struct question *question, struct error *error) {
    const struct listeners *listeners = &question->listeners;
    json_t *apis = listeners->count > 0 ? json_from_list(&it->apis) : json_array();
    json_auto_t *request = allocated(
        json_pack("{ss so sb}", "ask", "register", "apis", apis, "proxy", it->wants_proxy));
    add_text(request, "upstream", question->upstream);
    add_text(request, "id", it->request->options.id);
    add_text(request, "run", it->request->run_id);
    return broker_send(broker, request, listeners->descriptors, listeners->count, error);
}

// Only the broker knows the local ports, and only this process can listen on them.
static json_t *call_with_ports(const struct registration *it, struct question *question,
                               struct error *error) {
    AUTO_CLOSE int broker = broker_connect(PATIENCE_SECONDS, error);
    if (broker < 0)
        return NULL;
    json_auto_t *answer = call_broker(broker, it, question, error);
    const json_t *ports = json_object_get(answer, "ports");
    if (json_array_size(ports) == 0 || question->listeners.count == 0)
        return json_incref(answer);
    for (size_t i = 0; i < json_array_size(ports); i++)
        listeners_add_local(&question->listeners,
                            (unsigned)json_integer_value(json_array_get(ports, i)));
    return call_broker(broker, it, question, error);
}

static char *format_url(const struct listeners *listeners) {
    if (listeners->count == 0)
        return text_copy("http://127.0.0.1:PORT");
    return text_format("http://127.0.0.1:%u", listeners->port);
}

static void take_lines(const json_t *answer, const char *name, struct list *lines) {
    const json_t *given = json_object_get(answer, name);
    for (size_t i = 0; i < json_array_size(given); i++)
        if (json_is_string(json_array_get(given, i)))
            list_add(lines, json_string_value(json_array_get(given, i)));
}

static bool take_upstream(struct registration *it, struct question *question, json_t *answer,
                          struct brokered *brokered) {
    struct listeners *listeners = &question->listeners;
    const char *api = "";
    const char *token = "";
    json_unpack(answer, "{ss s?s}", "api", &api, "token", &token);
    if (!api_variables(api))
        return false;
    list_add(&brokered->apis, api);
    if (!list_has(&it->apis, api))
        return true;
    brokered->upstream = question->upstream;
    brokered->api = text_copy(api);
    brokered->url = format_url(listeners);
    brokered->token = text_copy(listeners->count == 0 ? "TOKEN" : token);
    brokered->no_search = json_is_true(json_object_get(answer, "no_search"));
    take_lines(answer, "provider_tools", &brokered->reach);
    it->reservation = listeners->reservation;
    listeners->reservation = -1;
    // Only a plain word is safe in the profile's values, which may be JSON.
    return name_is_harness(brokered->token);
}

static bool take_proxy(const struct listeners *listeners, json_t *answer, struct proxy *proxy) {
    const json_t *names = json_object_get(answer, "placeholders");
    const char *bundle = "FILE";
    const char *extra = "FILE";
    if (!json_is_array(names))
        return false;
    if (listeners->count > 0 &&
        json_unpack(answer, "{ss ss}", "bundle", &bundle, "extra", &extra) != 0)
        return false;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (!name || !name_is_variable(name))
            return false;
        list_add(&proxy->placeholders, name);
    }
    proxy->url = format_url(listeners);
    proxy->bundle = text_copy(bundle);
    proxy->extra = text_copy(extra);
    return true;
}

static bool take_answer(struct registration *it, struct question *question, json_t *answer,
                        struct brokered *brokered) {
    if (it->wants_proxy && !take_proxy(&question->listeners, answer, &brokered->proxy))
        return false;
    take_lines(answer, "reach", &brokered->reach);
    it->wants_proxy = false;
    return !question->upstream || take_upstream(it, question, answer, brokered);
}

static bool put_question(struct registration *it, struct question *question,
                         struct brokered *brokered, struct error *error) {
    bool wants_token = question->upstream && it->apis.count > 0;
    bool holds = it->request->action == ACTION_RUN && (wants_token || it->wants_proxy);
    // In a member's own network there is no other account to keep the port from.
    bool reserves = it->request->isolation.network == NETWORK_HOST;
    if (holds && !listeners_open(&question->listeners, reserves, error))
        return false;
    json_auto_t *answer = call_with_ports(it, question, error);
    if (!answer)
        return false;
    if (!take_answer(it, question, answer, brokered))
        return error_set(error, ERROR_BROKER_UNAVAILABLE,
                         "the broker's answer for %s is not one that this usher knows; install "
                         "the same release of both, and restart the broker",
                         question->upstream ? question->upstream : "this run");
    return true;
}

static bool ask(struct registration *it, const char *upstream, struct brokered *brokered,
                struct error *error) {
    struct question question = {.upstream = upstream, .listeners.reservation = -1};
    bool is_answered = put_question(it, &question, brokered, error);
    listeners_close(&question.listeners);
    return is_answered;
}

static bool ask_for_chosen(struct registration *it, const char *chosen, struct brokered *brokered,
                           struct error *error) {
    const struct request *request = it->request;
    if (!ask(it, chosen, brokered, error))
        return false;
    if (brokered->upstream || request->options.token_is_optional)
        return true;
    const char *api = brokered->apis.items[brokered->apis.count - 1];
    return error_set(
        error, ERROR_BROKER_REFUSED,
        "the upstream %s has the api %s, which the profile of %s does not know; choose "
        "another upstream, or add [api %s] to the profile",
        chosen, api, request->harness, api);
}

// The policy's upstream comes first. Another can serve only a harness that it cannot.
static bool ask_in_turn(struct registration *it, const char *chosen, struct brokered *brokered,
                        struct error *error) {
    const struct request *request = it->request;
    if (it->required && !ask(it, it->required, brokered, error))
        return false;
    if (!brokered->upstream)
        return !chosen || ask_for_chosen(it, chosen, brokered, error);
    if (request->options.broker && !text_is(request->options.broker, brokered->upstream))
        return error_set(error, ERROR_NOT_ALLOWED,
                         "the policy sends this member's %s to the upstream %s; leave out --broker",
                         request->harness, brokered->upstream);
    return true;
}

static const char *find_policys_word(const struct request *request) {
    if (request->is_member)
        return request->upstream;
    const char *inherited = getenv(POLICY_VARIABLE);
    return inherited && *inherited ? inherited : NULL;
}

static bool host_has_broker(void) {
    AUTO_LIST struct list drop_ins = {0};
    if (file_exists(PATH_BROKER_FOLDER) || file_exists(PATH_BROKER_CONFIG))
        return true;
    return file_list(AT_FDCWD, PATH_BROKER_CONFIG_DIR, &drop_ins) && drop_ins.count > 0;
}

// Under `listed` with no broker at all, nothing is listed, and localhost is the whole network.
static bool wants_proxy(const struct request *request) {
    if (request->isolation.network == NETWORK_LISTED)
        return host_has_broker();
    return request->isolation.network == NETWORK_OPEN;
}

bool registration_make(const struct request *request, const struct profile *profile,
                       struct brokered *brokered, int *reservation, struct error *error) {
    brokered->by_policy = find_policys_word(request);
    bool is_exempt = upstream_is_none(brokered->by_policy);
    const char *chosen = request->options.broker;
    if (!chosen && !is_exempt)
        chosen = profile->broker;
    struct registration it = {.request = request,
                              .required = is_exempt ? NULL : brokered->by_policy,
                              .wants_proxy = wants_proxy(request),
                              .reservation = -1};
    profile_list_apis(profile, &it.apis);
    bool made = ask_in_turn(&it, chosen, brokered, error);
    if (made && it.wants_proxy)
        made = ask(&it, NULL, brokered, error);
    *reservation = it.reservation;
    list_clear(&it.apis);
    return made;
}
