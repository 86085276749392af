// A client's request, from libmicrohttpd to the back.
#pragma once

#include "broker/api/call.h"
#include "broker/buffer.h"
#include "broker/front/front.h"

#include <microhttpd.h>

enum reply_state {
    REPLY_OPEN,
    REPLY_WHOLE,
    REPLY_CUT,
};

struct request {
    struct request *next;
    struct front *front;
    struct MHD_Connection *connection;
    bool is_suspended;
    int channel; // -1 while it has none

    char *target;
    bool is_proxied, is_head;  // the latter only for a proxied one, by its method
    const struct route *route; // NULL if it is no model call
    struct call call;
    bool has_head, has_body; // whether each has all come
    bool is_refused;         // here or by the back, so the body is not kept
    struct buffer body; // a model call's whole, and any other's part that the back is yet to get
    size_t received;    // bytes of the body, kept or not
    size_t uploaded;    // to the back
    bool is_uploading;

    unsigned status;            // 0 until there is an answer
    struct list answer_headers; // each name, then its value
    struct buffer answer;       // what has come of its body, from `given` on for the client
    size_t given;
    enum reply_state reply;
};

// An HTTP server with no listener and no thread: the caller adds connections, and runs it.
struct MHD_Daemon *request_start_server(struct front *front, bool has_tls);

// Empty if it has none.
const char *request_header(const struct request *request, const char *name);

// Gives it a channel. False if the head is too large for one.
bool request_send_head(struct request *request, const char *method, const char *target);

// Sends the back as much more of the body as it will take.
void request_upload(struct request *request);

void request_discard_body(struct request *request);

int request_socket(const struct request *request);

// For a client that has hung up.
void request_drop(struct request *request);

void request_suspend(struct request *request);

// Has libmicrohttpd ask again for what it was waiting for.
void request_wake(struct request *request);
