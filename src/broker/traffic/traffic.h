// The record of what runs sent through the proxy: a row for each request or tunnel.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct traffic_row {
    long long time_ms; // when it began, from traffic_clock_ms
    uid_t uid;
    const char *member;
    const char *run_id, *request_id; // each may be NULL
    const char *service;             // or the tunnel's name; NULL if no section applied
    // These two are the member's own text, which may be anything, or NULL.
    const char *host;
    const char *method;       // CONNECT for a tunnel
    unsigned port;            // 0 if it is not known
    bool is_refused;          // by the broker. What only failed was allowed
    unsigned status;          // HTTP's, as the member got it; 0 for none
    long long sent, received; // the bytes of a body or a tunnel: from the member, and to them
};

long long traffic_clock_ms(void);

// One append to a file, with no lock to wait for. A row that cannot be written is lost, and the log
// says so once.
void traffic_record(const struct traffic_row *row);
