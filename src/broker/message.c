#include "broker/message.h"

#include "lib/base/cleanup.h"
#include "lib/base/io.h"
#include "lib/base/text.h"
#include "lib/output/json.h"

#include <sys/param.h>

#define PATIENCE_SECONDS 30

static void take_control(struct msghdr *header, struct message *message) {
    for (struct cmsghdr *part = CMSG_FIRSTHDR(header); part; part = CMSG_NXTHDR(header, part)) {
        size_t size = part->cmsg_len - CMSG_LEN(0);
        if (part->cmsg_type == SCM_RIGHTS) {
            size = MIN(size, sizeof message->descriptors);
            memcpy(message->descriptors, CMSG_DATA(part), size);
            message->descriptor_count = size / sizeof(int);
        } else if (part->cmsg_type == SCM_CREDENTIALS) {
            struct ucred sender;
            memcpy(&sender, CMSG_DATA(part), sizeof sender);
            message->sender = sender.pid;
        }
    }
}

// The kernel closes the descriptors that there is no room for.
static ssize_t receive_first(int socket, void *text, struct message *message) {
    union {
        struct cmsghdr alignment;
        char room[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(sizeof message->descriptors)];
    } control;
    struct iovec data = {.iov_base = text, .iov_len = BROKER_MAX_REQUEST};
    struct msghdr header = {.msg_iov = &data,
                            .msg_iovlen = 1,
                            .msg_control = control.room,
                            .msg_controllen = sizeof control.room};
    ssize_t size = recvmsg(socket, &header, MSG_CMSG_CLOEXEC);
    if (size > 0)
        take_control(&header, message);
    return size;
}

bool message_receive(int socket, struct message *message, struct error *error) {
    AUTO_FREE char *text = allocated(malloc(BROKER_MAX_REQUEST));
    size_t size = 0;
    alarm(PATIENCE_SECONDS);
    ssize_t got = receive_first(socket, text, message);
    while (got > 0) {
        size += (size_t)got;
        if (text[size - 1] == '\n' || size == BROKER_MAX_REQUEST)
            break;
        got = read(socket, text + size, BROKER_MAX_REQUEST - size);
    }
    alarm(0);
    if (size == BROKER_MAX_REQUEST)
        return error_set(error, ERROR_USAGE, "the request is over 1 MiB; name fewer members");
    message->request = json_loadb(text, size, JSON_REJECT_DUPLICATES, NULL);
    return json_is_object(message->request) || message_is_malformed(error);
}

void message_clear(struct message *message) {
    for (size_t i = 0; i < message->descriptor_count; i++)
        close(message->descriptors[i]);
    json_decref(message->request);
    *message = (struct message){0};
}

void message_send(int socket, json_t *answer) {
    AUTO_FREE char *line = json_to_line(answer);
    alarm(PATIENCE_SECONDS);
    write_all(socket, line, strlen(line));
    alarm(0);
}

bool message_words(const json_t *array, struct list *words) {
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *word = json_string_value(json_array_get(array, i));
        if (!word)
            return false;
        list_add(words, word);
    }
    return !array || json_is_array(array);
}

bool message_is_malformed(struct error *error) {
    return error_set(error, ERROR_BROKER_REFUSED,
                     "the broker cannot read the request; ask it through usher");
}
