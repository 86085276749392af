#include "broker/front/connect_head.h"

#include "lib/base/text.h"

#include <stdlib.h>
#include <sys/param.h>

#define METHOD "CONNECT "
#define PLAIN_REFUSAL "\nUsher-Refusal: plain"

bool connect_head_begins(const char *bytes, size_t size) {
    return memcmp(bytes, METHOD, MIN(size, strlen(METHOD))) == 0;
}

static bool ends_in(const struct buffer *text, const char *ending) {
    size_t length = strlen(ending);
    return text->size >= length && memcmp(text->data + text->size - length, ending, length) == 0;
}

static enum connect_state read_whole(struct connect_head *head) {
    buffer_add(&head->text, "", 1);
    if (!text_starts(head->text.data, METHOD))
        return CONNECT_MALFORMED;
    const char *target = head->text.data + strlen(METHOD);
    size_t length = strcspn(target, " \r\n");
    if (length == 0 || !text_starts(target + length, " HTTP/1."))
        return CONNECT_MALFORMED;
    head->target = allocated(strndup(target, length));
    head->wants_plain_refusal = strcasestr(target, PLAIN_REFUSAL) != NULL;
    return CONNECT_WHOLE;
}

size_t connect_head_feed(struct connect_head *head, const char *bytes, size_t size) {
    size_t taken = 0;
    while (taken < size && head->state == CONNECT_PARTIAL) {
        buffer_add(&head->text, bytes + taken, 1);
        taken++;
        if (ends_in(&head->text, "\n\r\n") || ends_in(&head->text, "\n\n"))
            head->state = read_whole(head);
        else if (head->text.size == CONNECT_HEAD_LARGEST)
            head->state = CONNECT_MALFORMED;
    }
    return taken;
}

void connect_head_clear(struct connect_head *head) {
    buffer_clear(&head->text);
    free(head->target);
    *head = (struct connect_head){0};
}
