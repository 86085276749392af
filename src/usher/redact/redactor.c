#include "usher/redact/redactor.h"

#include "lib/base/text.h"
#include "usher/redact/match.h"

#include <stdlib.h>
#include <sys/param.h>

// Shorter than any match, so the output never outgrows the input.
#define MASK "****"

static void put(struct redactor *it, const void *bytes, size_t size) {
    memcpy(it->output + it->output_size, bytes, size);
    it->output_size += size;
}

static void pass_on(struct redactor *it, size_t until) {
    if (until <= it->done)
        return;
    put(it, it->input + it->done, until - it->done);
    it->done = until;
}

// Secrets that overlap share one mask, so that no part of either shows.
static void mask(struct redactor *it, size_t from, size_t length) {
    if (from >= it->done) {
        pass_on(it, from);
        put(it, MASK, strlen(MASK));
    }
    it->done = MAX(it->done, from + length);
}

static unsigned opens(const struct patterns *patterns, const unsigned char *at) {
    return patterns->openings[at[0]][at[1]];
}

// Nearly all output is dealt with here, four places to a branch. Gives the last byte at the latest.
static size_t find_opening(const struct redactor *it, size_t from) {
    const struct patterns *patterns = it->patterns;
    const unsigned char *at = it->input + from;
    const unsigned char *last = it->input + it->size - 1;
    for (; last - at >= 4; at += 4)
        if (opens(patterns, at) | opens(patterns, at + 1) | opens(patterns, at + 2) |
            opens(patterns, at + 3))
            break;
    while (at < last && !opens(patterns, at))
        at++;
    return (size_t)(at - it->input);
}

static void scan(struct redactor *it, bool is_end) {
    const struct window window = {it->input, it->input + it->size};
    for (; it->scanned < it->size; it->scanned++) {
        it->scanned = find_opening(it, it->scanned);
        struct match match = match_at(it->patterns, &window, it->input + it->scanned);
        if (match.is_open && !is_end)
            break;
        if (match.length > 0)
            mask(it, it->scanned, match.length);
    }
    pass_on(it, it->scanned);
}

static void forget_old_input(struct redactor *it) {
    if (it->scanned <= MATCH_WRAPPED_LINE)
        return;
    size_t old = it->scanned - MATCH_WRAPPED_LINE;
    it->size -= old;
    it->scanned -= old;
    it->done -= old;
    memmove(it->input, it->input + old, it->size);
}

static void make_room(struct redactor *it, size_t size) {
    if (size <= it->room)
        return;
    it->room = size * 2;
    it->input = allocated(realloc(it->input, it->room));
    it->output = allocated(realloc(it->output, it->room));
}

void redactor_add(struct redactor *redactor, const char *bytes, size_t size) {
    redactor->output_size = 0;
    if (size == 0)
        return;
    forget_old_input(redactor);
    make_room(redactor, redactor->size + size);
    memcpy(redactor->input + redactor->size, bytes, size);
    redactor->size += size;
    scan(redactor, false);
}

void redactor_finish(struct redactor *redactor) {
    redactor->output_size = 0;
    if (redactor->size > 0)
        scan(redactor, true);
}

void redactor_clear(struct redactor *redactor) {
    free(redactor->input);
    free(redactor->output);
    *redactor = (struct redactor){0};
}
