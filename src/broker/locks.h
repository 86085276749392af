// What the broker's processes hold, as locks on the bytes of one empty file. The kernel frees a
// dead process's locks, and they outlast a restart of the service, so no count can go stale.
#pragma once

#include <stdbool.h>

#include <sys/types.h>

// Each uid has so many slots of each kind.
enum slot_kind {
    SLOT_CONNECTION, // a run, or a question
    SLOT_REQUEST,    // a request, or a further MiB of its body
    SLOT_KINDS
};

#define LOCKS_HOLD_NUMBERS (1LL << 60) // how many numbers a hold can have

// All of them are held until the descriptor is closed.
struct locks {
    int fd;
    long long first, tried; // where the search for slots began, and how far that has come
};

// False with errno set.
bool locks_open(struct locks *locks);
void locks_close(struct locks *locks);

// Each is false if others hold it all. One `locks` takes slots of one kind and uid.
bool locks_take_service(const struct locks *locks);
bool locks_take_slot(struct locks *locks, enum slot_kind kind, uid_t uid, long long slots);
bool locks_take_hold(const struct locks *locks, long long number);

// Whether nobody else has the lock of that hold.
bool locks_is_abandoned(const struct locks *locks, long long number);

// Each run with a proxy holds its member's presence, which any number can share.
bool locks_take_presence(const struct locks *locks, uid_t uid);
bool locks_is_present(uid_t uid);

// Calls `found` for each run that a broker of another release serves.
void locks_find_other_releases(const struct locks *locks, void found(uid_t uid, void *context),
                               void *context);
