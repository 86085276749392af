// Whether a member's request to a service's host may go, and with which service's key.
#pragma once

#include "lib/broker/egress.h"

struct judged_request {
    const struct host *host; // of the CONNECT, or of a plain request's URL
    bool is_plain;           // it did not come inside TLS
    const char *method;
    const char *target;         // the path and the query, with their escapes as they came
    const struct list *headers; // each name, then its value, before any is dropped
    bool has_body;              // it is chunked, or its length is above 0
};

enum judgement_kind {
    JUDGED_REFUSED,
    JUDGED_ALLOWED,
    JUDGED_FETCH, // git's POST, which is a read only if a git server is at `repository`
    JUDGED_PUSH,  // nothing may be sent until push.h has allowed the body's commands
};

struct judgement {
    enum judgement_kind kind;
    // Whose key and headers go with it. NULL, and so no key, where no service has the URL, and a
    // tunnel or `network = open` allows the host. For a refusal, the nearest service, if any.
    const struct service *service;
    char *url;            // what to send, as it is; NULL if refused
    char *repository;     // for an allowed request of git's: its URL, without ".git"; else NULL
    enum scope widest;    // for address_check
    unsigned status;      // of a refusal
    struct error refusal; // the text for the member
};

#define AUTO_JUDGEMENT __attribute__((cleanup(judgement_clear)))

// Of the services that allow it, the one whose URL says most is chosen, and then the first.
struct judgement request_judge(const struct permits *permits, const struct judged_request *request);

void judgement_clear(struct judgement *judgement);
