// A line of JSON on the broker's socket.
#pragma once

#include "lib/base/list.h"
#include "lib/protocol/broker.h"

#include <sys/socket.h>

struct message {
    json_t *request;
    // What came with its first bytes.
    int descriptors[BROKER_MAX_DESCRIPTORS];
    size_t descriptor_count;
    pid_t sender; // 0 if it is in a PID namespace that the broker cannot see
};

// Both end a process whose peer keeps it waiting. The first process never waits, since all that it
// sends is one short refusal to a socket that is still empty.
MUST_CHECK bool message_receive(int socket, struct message *message, struct error *error);
void message_send(int socket, json_t *answer); // takes `answer` over

// Closes its descriptors too.
void message_clear(struct message *message);

// Adds the strings of an array, which may be NULL. False if it is anything else.
MUST_CHECK bool message_words(const json_t *array, struct list *words);

// Sets the error for a request with a field that is missing or of the wrong type. Always false.
bool message_is_malformed(struct error *error);
