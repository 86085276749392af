// Sending a request on with its credential, and taking its answer, through libcurl.
#pragma once

#include "broker/back/dial.h"
#include "broker/back/exchange.h"
#include "lib/broker/auth.h"

// All that a handler decides about a request that goes. None of it need outlive transfer_start.
struct destination {
    const char *name; // for messages
    const char *url;
    const char *ca_file; // NULL for the system's authorities
    const struct auth *auth;
    const char *key;            // NULL for none
    const struct list *headers; // each name, then its value
    // For a host that the member chose; else NULL. This alone must last as long as the transfer.
    struct dial *dial;
    // For an upstream's plain url: see access_trusts_listener.
    const char *url_owner;
    const struct list *members;
};

// It never follows a redirect, and always verifies the certificate.
void transfer_start(struct exchange *exchange, const struct destination *destination);

// Only connects. When the handler is told of the end, `socket` is the connection, if there is one.
void transfer_connect(struct exchange *exchange, struct dial *dial, int *socket);

// Whether an answer's body may quote the request. Where a key was sent, it is then unpacked.
static inline bool transfer_is_error(long status) {
    return status >= MHD_HTTP_MULTIPLE_CHOICES;
}

// Lets every transfer of the run go as far as it can without waiting.
void transfer_advance(struct run *run);

// Whether the server has been made to wait for the client. `transfer` may be NULL.
bool transfer_awaits_client(const struct transfer *transfer);

// Whether it still waits for its host's address. To cut it then would stop the whole back, since
// libcurl waits for the resolver's thread.
bool transfer_is_resolving(const struct transfer *transfer);

// Ends a transfer whose answer is no longer wanted.
void transfer_cut(struct exchange *exchange);
