// One request and its answer, as the back sees them. What is here holds for any HTTP request. A
// handler knows what the request is for. An exchange may outlive its client, to be recorded.
#pragma once

#include "broker/back/outbox.h"
#include "broker/back/run.h"
#include "broker/channel.h"
#include "broker/locks.h"

#include <microhttpd.h>

enum stage {
    STAGE_SPARE,     // its channel waits for a request
    STAGE_RECEIVING, // the head has come
    STAGE_WAITING,   // for the handler's decision
    STAGE_HELD,      // the handler decides when it has seen more of the body
    STAGE_FORWARDED,
    STAGE_ENDED, // the answer came whole, or the request was refused
    STAGE_CUT,
};

struct exchange;

struct handler {
    // Its bodies may have any size, so each side waits for the other.
    bool is_streamed;
    // The head has come. This and the next may refuse.
    void (*open)(struct exchange *exchange);
    void (*take_packet)(struct exchange *exchange, struct packet *packet); // may be NULL
    // Forwards the request, or ends it with a refusal, or leaves it to be asked again.
    void (*decide)(struct exchange *exchange);
    // The answer, as it comes. Each gives false to cut it.
    bool (*take_head)(struct exchange *exchange);
    bool (*take_bytes)(struct exchange *exchange, const char *bytes, size_t size);
    // The transfer has ended, and the client does not know that yet.
    void (*finish)(struct exchange *exchange);
    // Called many times a second. Gives whether it still has something to record.
    bool (*tick)(struct exchange *exchange);
    void (*close)(struct exchange *exchange);
};

// The body passes through a window, so its size does not matter.
struct upload {
    long long length; // or LENGTH_UNKNOWN, until it has all come
    long long start;  // of the window, in the body
    long long sent;   // to the server
    struct buffer window;
};

struct exchange {
    struct exchange *next;
    struct run *run;
    const struct handler *handler; // NULL while it is spare
    void *state;                   // the handler's
    enum stage stage;
    long long stage_began_ms;
    long long ticket; // when it was ready to be judged, in nanoseconds: its place in any queue
    struct locks locks;

    // The front's side.
    int channel;       // -1 once the client has gone
    long long left_ms; // when that was
    char *method, *target;
    struct list request_headers; // each name, then its value
    struct upload upload;
    bool has_sent_head, has_sent_all;

    // An answer of the broker's own.
    unsigned refusal_status; // 0 if there is none
    struct error refusal;

    // The server's side.
    struct transfer *transfer; // NULL unless it is under way
    unsigned status;           // 0 until its headers have all come
    struct list answer_headers;
    bool holds_answer; // until it has all come, since the handler may put a refusal in its place
    struct outbox outbox;
};

// Adds a spare one to the run's list, and sends its channel to the front.
MUST_CHECK bool exchange_offer(struct run *run);

// Takes it off the list, and frees it. It must have no transfer.
void exchange_delete(struct exchange *exchange);

void exchange_enter(struct exchange *exchange, enum stage stage);

// The first refusal stands.
PRINTF_LIKE(3)
void exchange_refuse(struct exchange *exchange, unsigned status, const char *form, ...);

// With 403 if the member may not, and with 503 if the broker is at fault.
void exchange_refuse_for(struct exchange *exchange, const struct error *error);

// The events on its channel that it can use now.
int exchange_wanted_events(const struct exchange *exchange);

// Takes what the front has sent. With `has_hung_up`, nothing more will be forwarded.
void exchange_receive(struct exchange *exchange, bool has_hung_up);

// Sends the front as much of the answer as it will take.
void exchange_send(struct exchange *exchange);

void exchange_drop_client(struct exchange *exchange);
