// How the driver and usher-admin talk to usher-broker, over the stream socket PATH_BROKER_SOCKET.
// A request and its answer are each a JSON object on one line, and only a registration with ports
// has a second pair on its connection. The broker is a package of its own and may be of another
// release, so every request has "version".
//
// Any process can connect. Who it is comes from the kernel, and all that it sends is checked.
//
// register: asks for a token.
//   {"version": 1, "ask": "register", "upstream": NAME, "apis": [API...], "run": TEXT, "id": TEXT}
//   {"api": API, "token": TOKEN}
//   "apis" are those that the harness can be pointed at. If the upstream's is not among them, the
//   answer has "api" alone and nothing is held; so a dry run sends none. Otherwise the request must
//   come with two descriptors: a TCP listener that the sender made on 127.0.0.1, then a pidfd of
//   the sender itself. The broker serves that listener until that process ends; an exec does not
//   end it. "run" and "id" are optional labels for the ledger, of at most MAX_REQUEST_ID bytes.
//   A spent budget refuses requests, not the registration.
//
//   With "proxy": true the listener is the run's proxy too, whatever the api, and "upstream" is
//   optional. The answer gains {"placeholders": [NAME...], "ports": [NUMBER...]}. Nothing is held
//   if no descriptors came. If there are ports, the sender first asks once more on the same
//   connection, with a listener for each after the pidfd. Once the run is held, the answer also has
//   {"bundle": FILE, "extra": FILE}: the run's certificate authority with all of the system's, and
//   with the admin's own.
//
// usage: sums the ledger's rows that the sender may read. All but "by" is optional.
//   {"version": 1, "ask": "usage", "by": WORD, "members": [NAME...], "id": TEXT, "since": SECONDS}
//   {"rows": [ROW...]}
//
// budget: shows budgets. With "set" it first changes one; no words mean the upstream's default.
//   {"version": 1, "ask": "budget", "member": NAME, "upstream": NAME, "set": [WORD...]}
//   {"rows": [ROW...]}
//
// credit: gives spending back, and then answers as budget does.
//   {"version": 1, "ask": "credit", "member": NAME, "upstream": NAME, "amount": WORD}
//
// traffic: the newest rows that the sender may read: BROKER_TRAFFIC_ROWS, and one to tell of more.
//   {"version": 1, "ask": "traffic", "members": [NAME...], "id": TEXT, "since": SECONDS,
//    "until": SECONDS, "refused": BOOLEAN}
//
// key-set, key-unset and key-erase: change a member's own keys. Only the first has "key", and the
// last has no "name".
//   {"version": 1, "ask": "key-set", "member": NAME, "name": NAME, "key": TEXT}
//   {"rows": [{"state": WORD}]}
//
// key-list: tells which keys there are.
//   {"version": 1, "ask": "key-list", "members": [NAME...]}
//
// health: what only the running broker knows, for `usher check`.
//   {"version": 1, "ask": "health"}
//   {"rows": [{"warnings": [TEXT...], "notes": [TEXT...]}]}
//
// A refusal is {"error": CODE, "message": TEXT}, where CODE is the name of an error_code.
#pragma once

#include "lib/base/error.h"

#include <jansson.h>

enum {
    BROKER_VERSION = 1,
    BROKER_MAX_REQUEST = 1024 * 1024,
    BROKER_TRAFFIC_ROWS = 10000,
    BROKER_MAX_LOCAL_PORTS = 64,
    BROKER_MAX_DESCRIPTORS = 2 + BROKER_MAX_LOCAL_PORTS,
};

// A connection, or -1.
MUST_CHECK int broker_connect(int patience_seconds, struct error *error);

// Adds "version" to the request, and gives the answer, or NULL. The error is
// ERROR_BROKER_UNAVAILABLE if no answer came, and otherwise the broker's own: for a registration,
// ERROR_BROKER_REFUSED.
MUST_CHECK json_t *broker_send(int fd, json_t *request, const int *descriptors, size_t count,
                               struct error *error);

// Both, for a request with no descriptors. It takes the request over.
MUST_CHECK json_t *broker_call(json_t *request, int patience_seconds, struct error *error);
