#include "lib/broker/push.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/base/words.h"
#include "lib/broker/branch.h"

#include <fnmatch.h>
#include <sys/param.h>

#define HEX "0123456789abcdef"
#define FLUSH "0000"
#define SHALLOW "shallow "
#define CERT_OPTION "push-option "
// Others make some servers merge a branch, or publish the repository.
#define HARMLESS_OPTION "ci.skip"

enum {
    HEAD_SIZE = 4,
    LONGEST_PACKET = 65520,
    LONGEST_REF = 1024,
    SHA1_DIGITS = 40,
    SHA256_DIGITS = 64,
    BAND_PIECE = 995, // what the smaller of git's two side bands can carry
    STATUS_OK = 200,
    STATUS_FORBIDDEN = 403,
};

// Which line may come next. Whatever git would not send is refused, since a server might read it
// in another way.
enum stage {
    STAGE_FIRST,
    STAGE_COMMANDS,
    STAGE_CERT_HEADER,
    STAGE_CERT_COMMANDS,
    STAGE_CERT_SIGNATURE,
    STAGE_CERT_ENDED,
    STAGE_OPTIONS,
    STAGE_EMPTY, // no command: git sends that first, to see whether a large push would be let in
};

struct push {
    struct list patterns;
    char *member;
    enum push_verdict verdict;
    enum stage stage;
    struct list capabilities;
    struct list refs;
    bool has_other_option;
    const char *fault; // why the commands could not be read
    char *answer;
    size_t total;                    // bytes read
    size_t filled, wanted;           // of the packet
    char packet[LONGEST_PACKET + 1]; // with room for a NUL
};

struct push *push_new(const struct list *patterns, const char *member) {
    struct push *push = allocated(calloc(1, sizeof *push));
    for (size_t i = 0; i < patterns->count; i++)
        list_take(&push->patterns, branch_pattern_for(patterns->items[i], member));
    push->member = text_copy(member);
    push->wanted = HEAD_SIZE;
    return push;
}

static void fail(struct push *push, const char *fault) {
    push->fault = fault;
    push->verdict = PUSH_REFUSED;
}

// Gives what follows an object's name, or NULL.
static const char *skip_object(const char *text) {
    size_t length = strspn(text, HEX);
    return length == SHA1_DIGITS || length == SHA256_DIGITS ? text + length : NULL;
}

static bool take_command(struct push *push, const char *line) {
    for (int objects = 0; objects < 2; objects++) {
        line = skip_object(line);
        if (!line || *line != ' ')
            return false;
        line++;
    }
    if (strlen(line) > LONGEST_REF || !branch_is_valid_ref(line))
        return false;
    list_add(&push->refs, line);
    return true;
}

static void take_option(struct push *push, const char *option) {
    if (!text_is(option, HARMLESS_OPTION))
        push->has_other_option = true;
}

static bool take_first(struct push *push, const char *line, char *capabilities) {
    if (text_starts(line, SHALLOW)) {
        const char *rest = skip_object(line + strlen(SHALLOW));
        return rest && !*rest && !capabilities;
    }
    while (capabilities)
        list_add(&push->capabilities, strsep(&capabilities, " "));
    push->stage = text_is(line, "push-cert") ? STAGE_CERT_HEADER : STAGE_COMMANDS;
    return push->stage == STAGE_CERT_HEADER || take_command(push, line);
}

static bool take_cert_header(struct push *push, const char *line) {
    static const char *const fields[] = {"certificate version ", "pusher ", "pushee ", "nonce ",
                                         CERT_OPTION};
    if (!*line) {
        push->stage = STAGE_CERT_COMMANDS;
        return true;
    }
    if (text_starts(line, CERT_OPTION))
        take_option(push, line + strlen(CERT_OPTION));
    for (size_t i = 0; i < COUNT(fields); i++)
        if (text_starts(line, fields[i]))
            return true;
    return false;
}

static bool take_cert_line(struct push *push, const char *line) {
    bool begins_signature = text_starts(line, "-----BEGIN ");
    if (push->stage == STAGE_CERT_HEADER)
        return take_cert_header(push, line);
    if (push->stage == STAGE_CERT_COMMANDS && !begins_signature)
        return take_command(push, line);
    if (push->stage == STAGE_CERT_COMMANDS) {
        push->stage = STAGE_CERT_SIGNATURE;
        return !strchr(line, '/');
    }
    if (text_is(line, "push-cert-end"))
        push->stage = STAGE_CERT_ENDED;
    // A server takes all before the last signature for commands.
    return !begins_signature && !strstr(line, " refs/");
}

static bool take_line(struct push *push, char *line, size_t size) {
    bool has_newline = size > 0 && line[size - 1] == '\n';
    if (has_newline)
        size--;
    line[size] = '\0';
    char *capabilities = strlen(line) < size ? line + strlen(line) + 1 : NULL;
    if (memchr(line, '\n', size))
        return false;
    if (capabilities && (push->stage != STAGE_FIRST || strchr(capabilities, '\0') != line + size))
        return false;
    switch (push->stage) {
    case STAGE_FIRST:
        return take_first(push, line, capabilities);
    case STAGE_COMMANDS:
        return take_command(push, line);
    case STAGE_CERT_HEADER:
    case STAGE_CERT_COMMANDS:
    case STAGE_CERT_SIGNATURE:
        // A server joins these packets before it parts them into lines.
        return has_newline && take_cert_line(push, line);
    case STAGE_OPTIONS:
        take_option(push, line);
        return true;
    default:
        return false;
    }
}

static bool allows(const struct push *push, const char *ref) {
    if (!text_starts(ref, BRANCH_PREFIX))
        return false;
    for (size_t i = 0; i < push->patterns.count; i++)
        if (fnmatch(push->patterns.items[i], ref + strlen(BRANCH_PREFIX), 0) == 0)
            return true;
    return false;
}

static void decide(struct push *push) {
    push->verdict = push->has_other_option ? PUSH_REFUSED : PUSH_ALLOWED;
    for (size_t i = 0; i < push->refs.count; i++)
        if (!allows(push, push->refs.items[i]))
            push->verdict = PUSH_REFUSED;
}

// A server may find the word where a list of words has none, as in "push-options=1".
static bool announces_options(const struct push *push) {
    for (size_t i = 0; i < push->capabilities.count; i++)
        if (strstr(push->capabilities.items[i], "push-options"))
            return true;
    return false;
}

static bool take_flush(struct push *push) {
    bool ends_commands = push->stage == STAGE_COMMANDS || push->stage == STAGE_CERT_ENDED;
    if (push->stage == STAGE_FIRST)
        push->stage = STAGE_EMPTY;
    else if (ends_commands && announces_options(push))
        push->stage = STAGE_OPTIONS;
    else if (push->refs.count > 0 && (ends_commands || push->stage == STAGE_OPTIONS))
        decide(push);
    else
        return false;
    return true;
}

// The packet has as many bytes as were wanted: its head, or all.
static bool take_packet(struct push *push) {
    size_t size = push->filled;
    push->packet[size] = '\0';
    if (size == HEAD_SIZE && !text_is(push->packet, FLUSH)) {
        push->wanted = strtoul(push->packet, NULL, 16);
        return strspn(push->packet, HEX) == HEAD_SIZE && push->wanted > HEAD_SIZE &&
               push->wanted <= LONGEST_PACKET;
    }
    push->filled = 0;
    push->wanted = HEAD_SIZE;
    if (size == HEAD_SIZE)
        return take_flush(push);
    return take_line(push, push->packet + HEAD_SIZE, size - HEAD_SIZE);
}

enum push_verdict push_feed(struct push *push, const char *bytes, size_t size) {
    while (size > 0 && push->verdict == PUSH_UNDECIDED) {
        size_t piece = MIN(size, push->wanted - push->filled);
        memcpy(push->packet + push->filled, bytes, piece);
        push->filled += piece;
        push->total += piece;
        bytes += piece;
        size -= piece;
        if (push->total > PUSH_MAX_COMMANDS)
            fail(push, "names too many refs; push fewer at a time");
        else if (push->filled == push->wanted && !take_packet(push))
            fail(push, "does not begin as git's do; use git push");
    }
    return push->verdict;
}

enum push_verdict push_finish(struct push *push) {
    if (push->verdict != PUSH_UNDECIDED)
        return push->verdict;
    if (push->stage == STAGE_EMPTY && push->filled == 0)
        push->verdict = PUSH_ALLOWED;
    else
        fail(push, "ends before its commands do; repeat it");
    return push->verdict;
}

static char *reason_for(const struct push *push, const char *ref) {
    AUTO_FREE char *patterns = words_join(&push->patterns, " ");
    if (!allows(push, ref))
        return text_format("usher: %s may push only to the branches %.500s; use one, or ask an "
                           "admin",
                           push->member, patterns);
    if (push->has_other_option)
        return text_copy("usher: no push option but " HARMLESS_OPTION " is allowed; push without");
    return text_copy("usher: another ref of this push is refused; push this one alone");
}

static char *packet_of(const char *band, const char *text, size_t size) {
    return text_format("%04zx%s%.*s", HEAD_SIZE + strlen(band) + size, band, (int)size, text);
}

static char *make_report(const struct push *push) {
    AUTO_LIST struct list packets = {0};
    list_add(&packets, "000eunpack ok\n");
    for (size_t i = 0; i < push->refs.count; i++) {
        AUTO_FREE char *reason = reason_for(push, push->refs.items[i]);
        AUTO_FREE char *line = text_format("ng %s %s\n", push->refs.items[i], reason);
        list_take(&packets, packet_of("", line, strlen(line)));
    }
    list_add(&packets, FLUSH);
    return words_join(&packets, "");
}

static char *put_in_band(const char *report) {
    AUTO_LIST struct list packets = {0};
    size_t size = strlen(report);
    for (size_t at = 0; at < size; at += BAND_PIECE)
        list_take(&packets, packet_of("\1", report + at, MIN(size - at, (size_t)BAND_PIECE)));
    list_add(&packets, FLUSH);
    return words_join(&packets, "");
}

static char *make_text(const struct push *push) {
    if (push->fault)
        return text_format("usher: this push %s\n", push->fault);
    const char *ref = push->refs.items[0];
    for (size_t i = 1; i < push->refs.count && allows(push, ref); i++)
        ref = push->refs.items[i];
    AUTO_FREE char *reason = reason_for(push, ref);
    return text_format("%s\n", reason);
}

static bool asks_for(const struct push *push, const char *capability, const char *variant) {
    return list_has(&push->capabilities, capability) || list_has(&push->capabilities, variant);
}

struct push_answer push_answer(struct push *push) {
    free(push->answer);
    if (push->fault || !asks_for(push, "report-status", "report-status-v2")) {
        push->answer = make_text(push);
        return (struct push_answer){STATUS_FORBIDDEN, "text/plain; charset=utf-8", push->answer};
    }
    AUTO_FREE char *report = make_report(push);
    bool has_band = asks_for(push, "side-band", "side-band-64k");
    push->answer = has_band ? put_in_band(report) : text_copy(report);
    return (struct push_answer){STATUS_OK, PUSH_REPORT_TYPE, push->answer};
}

void push_free(struct push *push) {
    if (!push)
        return;
    list_clear(&push->patterns);
    list_clear(&push->capabilities);
    list_clear(&push->refs);
    free(push->member);
    free(push->answer);
    free(push);
}
