// What a job keeps of a run's output, in bounded memory: the last result line and the last lines.
#pragma once

#include <jansson.h>
#include <stdbool.h>

enum {
    TRANSCRIPT_LINES = 20,
    TRANSCRIPT_LINE_SHOWN = 2000,
    TRANSCRIPT_LINE_PARSED = 2 * 1024 * 1024,
};

enum transcript_stream {
    TRANSCRIPT_STDOUT,
    TRANSCRIPT_STDERR,
    TRANSCRIPT_STREAMS
};

// All zeros is the empty transcript.
struct transcript {
    struct open_line {
        char *bytes;
        size_t size;
    } open[TRANSCRIPT_STREAMS];
    char tail[TRANSCRIPT_LINES][TRANSCRIPT_LINE_SHOWN + 1];
    size_t line_count;
    json_t *result; // the last line of stdout with "type": "result"; NULL for none
};

// A `size` of 0 is the stream's end.
void transcript_add(struct transcript *transcript, enum transcript_stream stream, const char *bytes,
                    size_t size);

// Whether there is a result line, and it tells of success.
bool transcript_succeeded(const struct transcript *transcript);

// The result line's own text, else the last lines.
char *transcript_summary(const struct transcript *transcript);

// A number, or JSON's null.
json_t *transcript_cost(const struct transcript *transcript);

void transcript_clear(struct transcript *transcript);
