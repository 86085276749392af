// The holder's side of an `usher attach`, which is a newcomer until the machine has admitted it.
#pragma once

#include "usher/detach/holder.h"

// Call each when its socket is readable. Two give news for the machine.
void reader_accept(struct holder *holder);
enum event_kind reader_hear_newcomer(struct holder *holder);
enum event_kind reader_hear(struct holder *holder);

// Tells the reader, once, if a spool's file cannot be written.
void reader_tell_failure(struct holder *holder);
void reader_send_error(int connection, const struct error *error);

// The machine's actions. Those that are false have lost the reader.
bool reader_admit(struct holder *holder);
void reader_dismiss(struct holder *holder, bool is_taken_over);
bool reader_tell_end(struct holder *holder);
