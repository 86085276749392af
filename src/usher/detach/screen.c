#include "usher/detach/screen.h"

#include "lib/base/cleanup.h"
#include "lib/base/list.h"
#include "lib/base/text.h"
#include "lib/base/words.h"

#define ESC "\033"
#define CSI ESC "["

enum state {
    IN_TEXT,
    IN_ESCAPE,
    IN_CSI,
    IN_STRING, // such as a title, up to BEL or the next ESC
};

// What a byte completes.
enum token {
    TOKEN_NONE,
    TOKEN_TEXT,
    TOKEN_SEQUENCE,
};

// DEC's private modes for the cursor keys, wrapping, the cursor, the mouse, focus and pasting.
static const struct {
    int number;
    bool is_on_at_first;
} modes[] = {{1, false},    {7, true},     {25, true},    {1000, false}, {1002, false},
             {1003, false}, {1004, false}, {1006, false}, {2004, false}};

static enum token end_sequence(struct screen *screen) {
    screen->state = IN_TEXT;
    screen->sequence[screen->length] = '\0';
    return screen->length + 1 < sizeof screen->sequence ? TOKEN_SEQUENCE : TOKEN_NONE;
}

static enum token scan(struct screen *screen, char byte) {
    screen->seen++;
    if (byte == *ESC) {
        screen->state = IN_ESCAPE;
        screen->length = 0;
    } else if (screen->state == IN_STRING) {
        screen->state = byte == '\a' ? IN_TEXT : IN_STRING;
        return TOKEN_NONE;
    } else if (screen->state == IN_TEXT || (unsigned char)byte < ' ') {
        return TOKEN_TEXT;
    }
    if (screen->length + 1 < sizeof screen->sequence)
        screen->sequence[screen->length++] = byte;
    if (screen->length == 2 && byte == '[')
        screen->state = IN_CSI;
    else if (screen->length == 2 && strchr("]PX^_", byte))
        screen->state = IN_STRING;
    else if (byte >= (screen->state == IN_CSI ? '@' : '0'))
        return end_sequence(screen);
    return TOKEN_NONE;
}

static void set_mode(struct screen *screen, long number, bool on) {
    if (number == 47 || number == 1047 || number == 1049) {
        if (screen->is_alternate && !on)
            screen->main_since = screen->seen;
        screen->is_alternate = on;
    }
    for (size_t i = 0; i < COUNT(modes); i++) {
        if (modes[i].number != number)
            continue;
        screen->changed &= ~(1U << i);
        if (on != modes[i].is_on_at_first)
            screen->changed |= 1U << i;
    }
}

static int small_number(const char *text) {
    return (int)(strtol(text, NULL, 10) & 0xff);
}

static void take_sequence(struct screen *screen) {
    char *sequence = screen->sequence;
    char last = sequence[screen->length - 1];
    if (text_is(sequence, ESC "=") || text_is(sequence, ESC ">"))
        screen->has_keypad = last == '=';
    if (!text_starts(sequence, CSI))
        return;
    char *rest = sequence + strlen(CSI);
    if (*rest == '?' && (last == 'h' || last == 'l')) {
        do
            set_mode(screen, strtol(rest + 1, &rest, 10), last == 'h');
        while (*rest == ';');
    } else if (last == 'u' && strchr("<=>", *rest)) {
        screen->key_flags = *rest == '<' ? 0 : small_number(rest + 1);
    } else if (last == 'm' && text_starts(rest, ">4")) {
        screen->other_keys = rest[2] == ';' ? small_number(rest + 3) : 0;
    }
}

void screen_follow(struct screen *screen, const char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (scan(screen, bytes[i]) == TOKEN_SEQUENCE)
            take_sequence(screen);
}

// Moving the cursor, erasing, scrolling, colours and character sets.
static bool only_draws(const struct screen *screen) {
    const char *sequence = screen->sequence;
    if (!text_starts(sequence, CSI))
        return strchr("78DEM()", sequence[1]) != NULL;
    const char *last = sequence + strlen(CSI);
    last += strspn(last, "0123456789;:");
    return strchr("@ABCDEFGHJKLMPSTX`abdefmrsu", *last) != NULL;
}

size_t screen_filter(struct screen *screen, const char *bytes, size_t size, char *kept) {
    const char enquiry = 5;
    char *end = kept;
    for (size_t i = 0; i < size; i++) {
        enum token token = scan(screen, bytes[i]);
        if (token == TOKEN_TEXT && bytes[i] != '\a' && bytes[i] != enquiry)
            *end++ = bytes[i];
        if (token == TOKEN_SEQUENCE && only_draws(screen))
            end = mempcpy(end, screen->sequence, screen->length);
    }
    return (size_t)(end - kept);
}

static void add_modes(const struct screen *screen, bool enters, struct list *parts) {
    for (size_t i = 0; i < COUNT(modes); i++) {
        bool on = enters != modes[i].is_on_at_first;
        if (screen->changed & 1U << i)
            list_take(parts, text_format(CSI "?%d%c", modes[i].number, on ? 'h' : 'l'));
    }
    if (screen->has_keypad)
        list_add(parts, enters ? ESC "=" : ESC ">");
    if (screen->key_flags)
        list_take(parts, enters ? text_format(CSI ">%du", screen->key_flags) : text_copy(CSI "<u"));
    if (screen->other_keys)
        list_take(parts, text_format(CSI ">4;%dm", enters ? screen->other_keys : 0));
}

char *screen_enter(const struct screen *screen) {
    AUTO_LIST struct list parts = {0};
    if (screen->is_alternate)
        list_add(&parts, CSI "?1049h" CSI "H");
    add_modes(screen, true, &parts);
    return words_join(&parts, "");
}

char *screen_leave(const struct screen *screen) {
    AUTO_LIST struct list parts = {0};
    list_add(&parts, ESC "7" CSI "r" ESC "8" CSI "m"); // all lines scroll, in the plain colour
    add_modes(screen, false, &parts);
    if (screen->is_alternate)
        list_add(&parts, CSI "?1049l");
    return words_join(&parts, "");
}
