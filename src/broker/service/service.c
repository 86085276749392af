#include "broker/service/service.h"

#include "broker/back/passage.h"
#include "broker/back/transfer.h"
#include "broker/header_list.h"
#include "broker/keys/keys.h"
#include "broker/service/headers.h"
#include "broker/service/repositories.h"
#include "broker/settings.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/broker/push.h"
#include "lib/broker/request_judge.h"

struct service_request {
    struct passage passage;
    struct dial dial;
    const char *path; // in the exchange's target, with the query
    struct key key;
    char *repository; // NULL unless the request is git's

    struct push *push; // NULL unless it is one
    size_t fed;        // of the body, to `push`
    unsigned config_version;
};

static void open_request(struct exchange *exchange) {
    struct service_request *request = allocated(calloc(1, sizeof *request));
    const char *upgrade = header_find(&exchange->request_headers, MHD_HTTP_HEADER_UPGRADE);
    exchange->state = request;
    request->passage = passage_begin(exchange);
    request->path = host_parse_url(exchange->target, &request->dial.host, &request->dial.is_plain);
    if (!request->path) {
        exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST,
                        "the broker cannot read the host in this URL; write a plain name or "
                        "address, with no user");
        return;
    }
    passage_set_host(&request->passage, &request->dial.host);
    if (upgrade && strcasecmp(upgrade, "websocket") == 0)
        exchange_refuse(exchange, MHD_HTTP_FORBIDDEN,
                        "the broker reads the requests to %s, and has no WebSockets; ask an admin "
                        "for a tunnel in place of a service",
                        request->dial.host.name);
}

static void record(struct exchange *exchange) {
    struct service_request *request = exchange->state;
    struct traffic_row *row = &request->passage.row;
    row->status = exchange->refusal_status ? exchange->refusal_status : exchange->status;
    row->sent = exchange->upload.sent;
    passage_end(&request->passage);
}

static void end_refused(struct exchange *exchange) {
    exchange_enter(exchange, STAGE_ENDED);
    record(exchange);
}

static void forward(struct exchange *exchange, const struct judgement *judgement) {
    struct service_request *request = exchange->state;
    const struct service *service = judgement->service;
    const struct run *run = exchange->run;
    AUTO_LIST struct list headers = {0};
    struct error error;
    if (service && service_takes_keys(service) &&
        !key_find(run->uid, run->member, service->name, service->key_file, &request->key, &error)) {
        exchange_refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", error.message);
        end_refused(exchange);
        return;
    }
    service_headers_upward(&exchange->request_headers, service, &headers);
    request->dial.widest = judgement->widest;
    if (judgement->repository)
        request->repository = text_copy(judgement->repository);
    transfer_start(exchange, &(struct destination){.name = request->dial.host.name,
                                                   .url = judgement->url,
                                                   .ca_file = service ? service->ca_file : NULL,
                                                   .auth = service ? &service->auth : NULL,
                                                   .key = request->key.text,
                                                   .headers = &headers,
                                                   .dial = &request->dial});
}

static void judge_fetch(struct exchange *exchange, const struct judgement *judgement) {
    if (repositories_has(judgement->repository)) {
        forward(exchange, judgement);
        return;
    }
    exchange_refuse(exchange, MHD_HTTP_FORBIDDEN,
                    "no git server has listed the refs of %.500s in this run, so this POST is no "
                    "fetch; use git",
                    judgement->repository);
    end_refused(exchange);
}

// The window has the body from its first byte, since none has been sent.
static enum push_verdict read_commands(struct exchange *exchange, const struct service *service) {
    struct service_request *request = exchange->state;
    const struct buffer *body = &exchange->upload.window;
    if (!request->push) {
        request->push = push_new(&service->push, exchange->run->member);
        request->fed = 0;
    }
    const char *fresh = body->size > 0 ? body->data + request->fed : "";
    enum push_verdict verdict = push_feed(request->push, fresh, body->size - request->fed);
    request->fed = body->size;
    if (verdict == PUSH_UNDECIDED && exchange->upload.length == (long long)body->size)
        return push_finish(request->push);
    return verdict;
}

static void refuse_push(struct exchange *exchange) {
    const struct service_request *request = exchange->state;
    const struct push_answer answer = push_answer(request->push);
    exchange->status = answer.status;
    header_add(&exchange->answer_headers, MHD_HTTP_HEADER_CONTENT_TYPE, answer.content_type);
    outbox_add(&exchange->outbox, answer.body, strlen(answer.body));
    outbox_finish(&exchange->outbox);
    end_refused(exchange);
}

static void judge_push(struct exchange *exchange, const struct judgement *judgement) {
    struct service_request *request = exchange->state;
    enum push_verdict verdict = read_commands(exchange, judgement->service);
    passage_set_method(&request->passage, "PUSH");
    if (verdict == PUSH_ALLOWED)
        forward(exchange, judgement);
    else if (verdict == PUSH_REFUSED)
        refuse_push(exchange);
    else
        exchange_enter(exchange, STAGE_HELD);
}

// A member can keep a push held for long, and it is the rules at its end that count.
static void take_service(struct service_request *request, const struct service *service) {
    const char *before = request->passage.section;
    bool is_same = service && before && text_is(service->name, before);
    if (!is_same || request->config_version != settings_version()) {
        push_free(request->push);
        request->push = NULL;
    }
    request->config_version = settings_version();
    passage_set_section(&request->passage, service ? service->name : NULL);
}

static void follow_judgement(struct exchange *exchange, const struct permits *permits) {
    struct service_request *request = exchange->state;
    AUTO_FREE char *target = text_format("%s%s", *request->path == '/' ? "" : "/", request->path);
    const struct judged_request asked = {.host = &request->dial.host,
                                         .is_plain = request->dial.is_plain,
                                         .method = exchange->method,
                                         .target = target,
                                         .headers = &exchange->request_headers,
                                         .has_body = exchange->upload.length != 0};
    AUTO_JUDGEMENT struct judgement judgement = request_judge(permits, &asked);
    take_service(request, judgement.service);
    if (judgement.kind == JUDGED_ALLOWED) {
        forward(exchange, &judgement);
    } else if (judgement.kind == JUDGED_FETCH) {
        judge_fetch(exchange, &judgement);
    } else if (judgement.kind == JUDGED_PUSH) {
        judge_push(exchange, &judgement);
    } else {
        exchange_refuse(exchange, judgement.status, "%s", judgement.refusal.message);
        end_refused(exchange);
    }
}

static void decide(struct exchange *exchange) {
    AUTO_ACCOUNT struct account account = {0};
    AUTO_PERMITS struct permits permits = {0};
    if (!exchange->refusal_status && passage_find_permits(exchange, &account, &permits))
        follow_judgement(exchange, &permits);
    else
        end_refused(exchange);
}

// On 401 a tool would ask the member for a password, which the broker would then drop.
static void refuse_for_key(struct exchange *exchange) {
    const struct service_request *request = exchange->state;
    const char *service = request->passage.section;
    struct error error;
    if (request->key.text)
        key_explain_rejection(&request->key, exchange->run->member, service, &error);
    else
        error_format(&error, ERROR_BROKER_REFUSED,
                     "it wants a key, and the broker has none of %s's for the service %s; ask an "
                     "admin to set one",
                     exchange->run->member, service);
    exchange_refuse(exchange, MHD_HTTP_FORBIDDEN, "%s answers 401: %s", request->dial.host.name,
                    error.message);
}

static bool take_head(struct exchange *exchange) {
    const struct service_request *request = exchange->state;
    if (exchange->status == MHD_HTTP_UNAUTHORIZED && request->passage.section) {
        refuse_for_key(exchange);
        return false;
    }
    const char *type = header_find(&exchange->answer_headers, MHD_HTTP_HEADER_CONTENT_TYPE);
    if (request->repository)
        repositories_note_answer(request->repository, exchange->status, type);
    bool has_key = request->key.text != NULL;
    bool is_masked = has_key && transfer_is_error(exchange->status);
    service_headers_downward(&exchange->answer_headers, has_key, is_masked);
    // A mask would hold the end of each event back, and could change a file's bytes.
    if (!is_masked)
        list_clear(&exchange->outbox.secrets);
    return true;
}

static bool take_bytes(struct exchange *exchange, const char *bytes, size_t size) {
    struct service_request *request = exchange->state;
    (void)bytes;
    request->passage.row.received += (long long)size;
    return true;
}

static void finish(struct exchange *exchange) {
    struct service_request *request = exchange->state;
    request->passage.row.is_refused = dial_was_refused(&request->dial);
    record(exchange);
}

static void close_request(struct exchange *exchange) {
    struct service_request *request = exchange->state;
    record(exchange); // if the client left before a verdict
    key_clear(&request->key);
    free(request->repository);
    push_free(request->push);
    free(request);
}

const struct handler service_handler = {
    .is_streamed = true,
    .open = open_request,
    .decide = decide,
    .take_head = take_head,
    .take_bytes = take_bytes,
    .finish = finish,
    .tick = passage_tick,
    .close = close_request,
};
