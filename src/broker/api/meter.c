#include "broker/api/meter.h"

#include <string.h>
#include <sys/param.h>

#define DATA "data:"

enum {
    BYTES_IN_TOKEN = 3,
    MS_FOR_TOKEN = 10, // a model may think without showing it
};

static const char *find(const struct buffer *buffer, const char *text) {
    return buffer->size > 0 ? memmem(buffer->data, buffer->size, text, strlen(text)) : NULL;
}

// Most events have no usage, and are not parsed.
static void take_piece(struct meter *meter) {
    struct buffer *piece = &meter->piece;
    const char *delta = find(piece, "\"delta\"");
    if (delta)
        meter->written += piece->size - (size_t)(delta - piece->data);
    if (meter->progress != USAGE_FINAL && find(piece, "\"usage")) {
        json_auto_t *event = outline_parse(meter->api, piece->data, piece->size);
        enum progress progress = meter->api->read_usage(event, &meter->tokens);
        meter->progress = MAX(meter->progress, progress);
    }
    piece->size = 0;
}

// An event is its data lines, up to a blank one. To JSON, a CR at a line's end is a blank.
static void take_line(struct meter *meter) {
    struct buffer *line = &meter->line;
    bool is_blank = line->size == 0 || line->data[0] == '\n' || line->data[0] == '\r';
    if (is_blank)
        take_piece(meter);
    else if (line->size >= strlen(DATA) && memcmp(line->data, DATA, strlen(DATA)) == 0)
        buffer_add(&meter->piece, line->data + strlen(DATA), line->size - strlen(DATA));
    line->size = 0;
}

static void feed_stream(struct meter *meter, const char *bytes, size_t size) {
    while (size > 0) {
        const char *newline = memchr(bytes, '\n', size);
        size_t length = newline ? (size_t)(newline + 1 - bytes) : size;
        buffer_add(&meter->line, bytes, length);
        if (newline)
            take_line(meter);
        bytes += length;
        size -= length;
    }
}

bool meter_feed(struct meter *meter, const char *bytes, size_t size) {
    if (meter->is_stream) {
        feed_stream(meter, bytes, size);
    } else {
        buffer_add(&meter->piece, bytes, size);
        meter->written += size;
    }
    return meter->line.size + meter->piece.size <= METER_LARGEST_PIECE;
}

void meter_finish(struct meter *meter) {
    take_line(meter);
    take_piece(meter);
    if (meter->progress == USAGE_WHOLE)
        meter->progress = USAGE_FINAL;
}

struct tokens meter_estimate(const struct meter *meter, const struct call *call,
                             long long elapsed_ms) {
    struct tokens tokens = meter->tokens;
    if (meter->progress == USAGE_UNKNOWN)
        tokens.of[TOKENS_INPUT] = call->likely_input;
    long long by_size = (long long)meter->written / BYTES_IN_TOKEN;
    long long by_time = elapsed_ms / MS_FOR_TOKEN;
    long long guess = MAX(by_size, by_time);
    guess = MIN(guess, call->most_output);
    tokens.of[TOKENS_OUTPUT] = MAX(tokens.of[TOKENS_OUTPUT], guess);
    return tokens;
}

void meter_clear(struct meter *meter) {
    buffer_clear(&meter->line);
    buffer_clear(&meter->piece);
}
