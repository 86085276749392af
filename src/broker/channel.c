#include "broker/channel.h"

#include "broker/buffer.h"
#include "lib/base/cleanup.h"
#include "lib/base/descriptor.h"
#include "lib/base/name.h"
#include "lib/base/text.h"

#include <sys/socket.h>

bool channel_send(int channel, enum packet_type type, const void *data, size_t size) {
    unsigned char first = (unsigned char)type;
    struct iovec parts[] = {{&first, sizeof first}, {(void *)data, size}};
    const struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT(parts)};
    errno = EMSGSIZE;
    if (size > PACKET_LARGEST)
        return false;
    return sendmsg(channel, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

bool channel_send_words(int channel, enum packet_type type, const struct list *words) {
    AUTO_BUFFER struct buffer data = {0};
    for (size_t i = 0; i < words->count; i++)
        buffer_add(&data, words->items[i], strlen(words->items[i]) + 1);
    return channel_send(channel, type, data.data, data.size);
}

bool channel_send_refusal(int channel, unsigned status, const char *message) {
    AUTO_LIST struct list words = {0};
    list_take(&words, text_format("%u", status));
    list_add(&words, message);
    return channel_send_words(channel, PACKET_REFUSAL, &words);
}

bool channel_send_socket(int channel, int socket) {
    unsigned char type = PACKET_SOCKET;
    return descriptor_send(channel, &type, sizeof type, &socket, 1);
}

// With no padding after the first descriptor, the kernel closes any others.
static ssize_t receive(int channel, struct packet *packet) {
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof packet->socket)];
    } control = {.room = ""};
    struct iovec parts[] = {{&packet->type, sizeof packet->type}, {packet->data, PACKET_LARGEST}};
    struct msghdr message = {.msg_iov = parts,
                             .msg_iovlen = COUNT(parts),
                             .msg_control = control.room,
                             .msg_controllen = CMSG_LEN(sizeof packet->socket)};
    ssize_t size = recvmsg(channel, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    packet->socket = -1;
    if (control.header.cmsg_level == SOL_SOCKET && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(&packet->socket, control.room + CMSG_LEN(0), sizeof packet->socket);
    return size;
}

enum reception channel_receive(int channel, struct packet *packet) {
    ssize_t size = receive(channel, packet);
    // This only says that the peer closed with packets unread. Its own are still to be had.
    if (size < 0 && errno == ECONNRESET)
        size = receive(channel, packet);
    if (size < 0 && errno == EAGAIN)
        return RECEIVED_NOTHING;
    if (size <= 0)
        return RECEIVED_CLOSE;
    packet->size = (size_t)size - sizeof packet->type;
    return RECEIVED_PACKET;
}

bool channel_is_url(const char *target) {
    return strncasecmp(target, "http://", strlen("http://")) == 0 ||
           strncasecmp(target, "https://", strlen("https://")) == 0;
}

void channel_read_words(const struct packet *packet, struct list *words) {
    size_t at = 0;
    while (at < packet->size) {
        char *word = allocated(strndup(packet->data + at, packet->size - at));
        at += strlen(word) + 1;
        list_take(words, word);
    }
}

unsigned channel_read_status(const struct packet *packet, struct list *words) {
    AUTO_LIST struct list all = {0};
    id_t status = 0;
    channel_read_words(packet, &all);
    if (all.count == 0 || !name_to_id(all.items[0], &status))
        return 0;
    list_add_all(words, all.items + 1);
    return status;
}
