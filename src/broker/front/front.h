// A run's front: the process that reads the member's HTTP, TLS and JSON. It has never held a key,
// and can do nothing but serve its listeners and talk to the back.
#pragma once

#include "broker/api/api.h"
#include "broker/front/authority.h"
#include "lib/protocol/broker.h"

#include <netinet/in.h>
#include <stdnoreturn.h>

#define TOKEN_PREFIX "usher-"

enum {
    TOKEN_SECRET_BYTES = 24,
    FRONT_MOST_CONNECTIONS = 256, // of each kind: new, plain and with TLS
    FRONT_IDLE_SECONDS = 300,
};

// Its exit statuses.
enum {
    FRONT_CANNOT_START = 1,
    FRONT_LOST_LISTENER,
};

struct front {
    const struct api *api; // NULL if the run makes no model calls
    char token[sizeof TOKEN_PREFIX + (size_t)2 * TOKEN_SECRET_BYTES];
    bool has_proxy;
    struct authority authority; // with a proxy
    // The first is for model calls and the proxy, and the rest are local ports.
    int listeners[1 + BROKER_MAX_LOCAL_PORTS];
    size_t listener_count;
    int control; // the back sends channels on it, and ends the front by closing it

    struct MHD_Daemon *http, *https; // the second is NULL with no proxy
    struct arrival *arrivals;
    struct inside *insides;
    struct request *requests;
};

// For a process that has just been forked.
noreturn void front_serve(struct front *front);

// A channel for one request. Ends the process if the run is over.
int front_take_channel(const struct front *front);

// The port of this end of the socket, if that is on 127.0.0.1; else 0.
unsigned front_loopback_port(int socket);
