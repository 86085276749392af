// What the broker's processes hold, as locks on the bytes of one empty file. The kernel frees a
// dead process's locks, and they outlast a restart of the service, so no count can go stale.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// Each uid has so many places of each kind.
enum place_kind {
    PLACE_VISIT,   // a process: a run's, or one that answers a question
    PLACE_REQUEST, // a request, or a further MiB of its body
    PLACE_KINDS
};

#define CLAIM_RESERVATIONS (1LL << 60) // how many numbers a reservation can have

// Everything in a claim is held until its descriptor is closed.
struct claim {
    int fd;
    long long first, tried; // where its search for places began, and how far that has come
};

// False with errno set.
bool claim_open(struct claim *claim);
void claim_close(struct claim *claim);

// Each is false if others hold it all. A claim takes places of one kind and uid.
bool claim_service(const struct claim *claim);
bool claim_place(struct claim *claim, enum place_kind kind, uid_t uid, long long places);
bool claim_reservation(const struct claim *claim, long long number);

// Whether no other claim holds the reservation.
bool claim_is_abandoned(const struct claim *claim, long long number);
