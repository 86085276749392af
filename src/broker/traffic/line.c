#include "broker/traffic/line.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <stdint.h>

enum {
    LONGEST_HOST = 255,
    LONGEST_METHOD = 20,
};

enum field {
    FIELD_TIME,
    FIELD_MEMBER,
    FIELD_RUN,
    FIELD_ID,
    FIELD_SERVICE,
    FIELD_HOST,
    FIELD_METHOD,
    FIELD_PORT,
    FIELD_VERDICT,
    FIELD_STATUS,
    FIELD_SENT,
    FIELD_RECEIVED,
    FIELD_COUNT,
};

static void write_text(FILE *out, const char *text, size_t longest) {
    AUTO_FREE char *cut = allocated(strndup(text ? text : "", longest));
    AUTO_FREE char *escaped = text_escape(cut, "\\");
    fprintf(out, "%s\t", escaped);
}

// What was refused as a host may be most of a URL, whose password and query are not to be kept.
static void write_host(FILE *out, const char *text) {
    const char *scheme_end = strstr(text, "://");
    if (scheme_end && strcspn(text, "/?#") > (size_t)(scheme_end - text))
        text = scheme_end + strlen("://");
    AUTO_FREE char *authority = allocated(strndup(text, strcspn(text, "/?#")));
    const char *at = strrchr(authority, '@');
    write_text(out, at ? at + 1 : authority, LONGEST_HOST);
}

char *traffic_line_write(const struct traffic_row *row) {
    char *line = NULL;
    size_t size = 0;
    FILE *out = allocated(open_memstream(&line, &size));
    fprintf(out, "\n%lld\t", row->time_ms);
    const char *const labels[] = {row->member, row->run_id, row->request_id, row->service};
    for (size_t i = 0; i < COUNT(labels); i++)
        write_text(out, labels[i], PTRDIFF_MAX);
    write_host(out, row->host ? row->host : "");
    write_text(out, row->method, LONGEST_METHOD);
    fprintf(out, "%u\t%s\t%u\t%lld\t%lld\t", row->port, row->is_refused ? "refused" : "allowed",
            row->status, row->sent, row->received);
    fclose(out);
    return allocated(line);
}

static bool is_escape(const char *at) {
    return text_starts(at, "\\x") && isxdigit((unsigned char)at[2]) &&
           isxdigit((unsigned char)at[3]);
}

// NULL for an empty field.
static const char *read_text(char *field) {
    char *out = field;
    for (const char *at = field; *at;) {
        if (is_escape(at)) {
            *out++ = (char)strtol((const char[]){at[2], at[3], '\0'}, NULL, 16);
            at += strlen("\\xNN");
        } else {
            *out++ = *at++;
        }
    }
    *out = '\0';
    return *field ? field : NULL;
}

bool traffic_line_read(char *line, struct traffic_row *row) {
    char *fields[FIELD_COUNT];
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        fields[i] = strsep(&line, "\t");
        if (!line)
            return false;
    }
    *row = (struct traffic_row){
        .time_ms = strtoll(fields[FIELD_TIME], NULL, 10),
        .member = read_text(fields[FIELD_MEMBER]),
        .run_id = read_text(fields[FIELD_RUN]),
        .request_id = read_text(fields[FIELD_ID]),
        .service = read_text(fields[FIELD_SERVICE]),
        .host = read_text(fields[FIELD_HOST]),
        .method = read_text(fields[FIELD_METHOD]),
        .port = (unsigned)strtoul(fields[FIELD_PORT], NULL, 10),
        .is_refused = text_is(fields[FIELD_VERDICT], "refused"),
        .status = (unsigned)strtoul(fields[FIELD_STATUS], NULL, 10),
        .sent = strtoll(fields[FIELD_SENT], NULL, 10),
        .received = strtoll(fields[FIELD_RECEIVED], NULL, 10),
    };
    return row->member != NULL;
}
