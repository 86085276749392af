// Reads the usage out of an answer as it passes, however its bytes are cut.
#pragma once

#include "broker/api/call.h"
#include "broker/buffer.h"

enum {
    METER_LARGEST_PIECE = 64 * 1024 * 1024, // an event, or an answer that is not a stream
};

struct meter {
    const struct api *api;
    bool is_stream; // of server-sent events
    struct tokens tokens;
    enum progress progress;
    size_t written; // about how many bytes the model has written
    struct buffer line, piece;
};

// False if a piece is too large.
MUST_CHECK bool meter_feed(struct meter *meter, const char *bytes, size_t size);

// The answer has come whole.
void meter_finish(struct meter *meter);

// What to charge for an answer whose usage is not final, `elapsed_ms` after its request went.
struct tokens meter_estimate(const struct meter *meter, const struct call *call,
                             long long elapsed_ms);

void meter_clear(struct meter *meter);
