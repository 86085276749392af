// The one run that this back serves.
#pragma once

#include "broker/api/api.h"
#include "broker/ledger/database.h"
#include "broker/locks.h"
#include "lib/protocol/isolation.h"

#include <curl/curl.h>
#include <poll.h>

struct run {
    uid_t uid;
    const char *member;
    const char *run_id, *request_id; // labels, which may be NULL
    const char *upstream;
    const struct api *api; // NULL if it makes no model calls
    enum network network;  // as the policy had it for the last request
    bool has_proxy;
    struct locks presence; // held while a run with a proxy lives
    int pidfd;             // of the harness
    pid_t front;
    int control; // to the front; -1 once the run is over

    struct database ledger;
    CURLM *transfers;
    bool needs_ca_bundle;       // the system's folder of authorities was not enough
    struct exchange *exchanges; // the oldest first
    struct relay *relays;
};

static inline bool run_is_alive(const struct run *run) {
    struct pollfd process = {.fd = run->pidfd, .events = POLLIN};
    return run->control >= 0 && poll(&process, 1, 0) == 0;
}
