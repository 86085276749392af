#include "usher/job/transcript.h"

#include "lib/base/text.h"
#include "lib/base/words.h"
#include "usher/job/lenient_json.h"

static bool has_text(const json_t *object, const char *key, const char *wanted) {
    const char *text = json_string_value(json_object_get(object, key));
    return text && text_is(text, wanted);
}

// A result that cannot be read must not leave an earlier one standing, or pass for none.
static json_t *parse_result(const struct open_line *line) {
    static const char compact[] = "\"type\":\"result\"";
    const char *start = line->bytes + strspn(line->bytes, " \t");
    if (*start != '{' || !strstr(start, "\"result\""))
        return NULL;
    json_t *value = lenient_json_parse(start);
    if (has_text(value, "type", "result"))
        return value;
    if (!value && strstr(start, compact))
        return json_pack("{ss}", "result", "the result line is over 2 MiB, or is not valid JSON");
    json_decref(value);
    return NULL;
}

static void end_line(struct transcript *transcript, enum transcript_stream stream) {
    struct open_line *line = &transcript->open[stream];
    char *shown = transcript->tail[transcript->line_count++ % TRANSCRIPT_LINES];
    if (line->size > 0 && line->bytes[line->size - 1] == '\r')
        line->size--;
    line->bytes[line->size] = '\0';
    size_t length = strnlen(line->bytes, TRANSCRIPT_LINE_SHOWN);
    memcpy(shown, line->bytes, length);
    shown[length] = '\0';
    json_t *result = stream == TRANSCRIPT_STDOUT ? parse_result(line) : NULL;
    if (result) {
        json_decref(transcript->result);
        transcript->result = result;
    }
    line->size = 0;
}

void transcript_add(struct transcript *transcript, enum transcript_stream stream, const char *bytes,
                    size_t size) {
    struct open_line *line = &transcript->open[stream];
    if (!line->bytes)
        line->bytes = allocated(malloc(TRANSCRIPT_LINE_PARSED + 1));
    if (size == 0 && line->size > 0)
        end_line(transcript, stream);
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '\n')
            end_line(transcript, stream);
        else if (bytes[i] != '\0' && line->size < TRANSCRIPT_LINE_PARSED)
            line->bytes[line->size++] = bytes[i];
    }
}

bool transcript_succeeded(const struct transcript *transcript) {
    return has_text(transcript->result, "subtype", "success") &&
           json_is_false(json_object_get(transcript->result, "is_error"));
}

char *transcript_summary(const struct transcript *transcript) {
    AUTO_LIST struct list lines = {0};
    const char *text = json_string_value(json_object_get(transcript->result, "result"));
    if (!text) // claude gives none where it ran out of turns or budget, and the subtype says so
        text = json_string_value(json_object_get(transcript->result, "subtype"));
    if (text)
        return text_copy(text);
    size_t count = transcript->line_count;
    size_t first = count > TRANSCRIPT_LINES ? count - TRANSCRIPT_LINES : 0;
    for (size_t i = first; i < count; i++)
        list_add(&lines, transcript->tail[i % TRANSCRIPT_LINES]);
    return words_join(&lines, "\n");
}

json_t *transcript_cost(const struct transcript *transcript) {
    json_t *cost = json_object_get(transcript->result, "total_cost_usd");
    if (!cost)
        cost = json_object_get(transcript->result, "cost_usd");
    return json_is_number(cost) ? json_incref(cost) : json_null();
}

void transcript_clear(struct transcript *transcript) {
    for (size_t i = 0; i < TRANSCRIPT_STREAMS; i++)
        free(transcript->open[i].bytes);
    json_decref(transcript->result);
    memset(transcript, 0, sizeof *transcript);
}
