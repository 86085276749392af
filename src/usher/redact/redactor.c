#include "usher/redact/redactor.h"

#include "lib/base/text.h"
#include "usher/redact/match.h"

#include <stdlib.h>
#include <sys/param.h>

// Each mask is shorter than any match, so `masked` never outgrows the input.
#define MASK_IN_NUMBER "9999"

static void put(struct redactor *it, const void *bytes, size_t size) {
    memcpy(it->masked + it->masked_size, bytes, size);
    it->masked_size += size;
}

static void pass_on(struct redactor *it, size_t until) {
    if (until <= it->done)
        return;
    put(it, it->input + it->done, until - it->done);
    it->done = until;
}

static bool is_one_of(const char *set, unsigned char byte) {
    return byte != '\0' && strchr(set, byte);
}

// Whether these are digits of a number in JSON, which stars would make invalid.
static bool is_in_number(const struct redactor *it, size_t from, size_t length) {
    size_t first = from - MIN(from, (size_t)MATCH_WRAPPED_LINE);
    for (size_t i = from; i < from + length; i++)
        if (!is_one_of("0123456789", it->input[i]))
            return false;
    while (from > first && is_one_of("0123456789.- \n", it->input[from - 1]))
        from--;
    if (from < first + 2)
        return from > first && it->input[from - 1] == '[';
    return is_one_of("[,", it->input[from - 1]) || memcmp(it->input + from - 2, "\":", 2) == 0;
}

// Secrets that overlap share one mask, so that no part of either shows.
static void mask(struct redactor *it, size_t from, size_t length) {
    if (from >= it->done) {
        pass_on(it, from);
        const char *text = is_in_number(it, from, length) ? MASK_IN_NUMBER : REDACT_MASK;
        put(it, text, strlen(text));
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
    it->masked = allocated(realloc(it->masked, it->room));
}

static void give_output(struct redactor *it, bool is_end) {
    deltas_add(&it->deltas, it->patterns, it->masked, it->masked_size);
    it->masked_size = 0;
    it->output_size = deltas_take(&it->deltas, is_end, &it->output);
}

void redactor_add(struct redactor *redactor, const char *bytes, size_t size) {
    if (size > 0) {
        forget_old_input(redactor);
        make_room(redactor, redactor->size + size);
        memcpy(redactor->input + redactor->size, bytes, size);
        redactor->size += size;
        scan(redactor, false);
    }
    give_output(redactor, false);
}

void redactor_finish(struct redactor *redactor) {
    if (redactor->size > 0)
        scan(redactor, true);
    give_output(redactor, true);
}

void redactor_clear(struct redactor *redactor) {
    free(redactor->input);
    free(redactor->masked);
    deltas_clear(&redactor->deltas);
    *redactor = (struct redactor){0};
}
