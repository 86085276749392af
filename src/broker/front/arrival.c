#include "broker/front/arrival.h"

#include "broker/channel.h"
#include "broker/front/connect_head.h"
#include "broker/front/inside.h"
#include "lib/base/cleanup.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

#define ESTABLISHED "HTTP/1.1 200 Connection established\r\n\r\n"
#define TLS_HANDSHAKE 22 // the first byte of one

enum {
    // A client that waits for its server to speak first would never learn of a refusal.
    REFUSED_SECONDS = 10,
};

enum step {
    AWAITS_HEAD,
    AWAITS_VERDICT,
    AWAITS_FIRST_BYTE, // inside
    IS_DONE,
};

struct arrival {
    struct arrival *next;
    enum step step;
    long long deadline_ms;
    size_t watch;
    int socket, channel; // each is -1 while it has none
    bool is_local, is_relayed;
    struct connect_head head;
    struct inside inside;
};

static void enter(struct arrival *arrival, enum step step, int seconds) {
    arrival->step = step;
    arrival->deadline_ms = process_clock_ms() + seconds * 1000LL;
}

// The socket has had nothing yet, so it has room.
static void say(const struct arrival *arrival, const char *text) {
    if (!arrival->is_local)
        send(arrival->socket, text, strlen(text), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void refuse_plainly(struct arrival *arrival, unsigned status, const char *message) {
    AUTO_FREE char *body = text_format("usher: %s\n", message);
    AUTO_FREE char *answer =
        text_format("HTTP/1.1 %u %s\r\nContent-Type: text/plain; charset=utf-8\r\n"
                    "Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
                    status, MHD_get_reason_phrase_for(status), strlen(body), body);
    say(arrival, answer);
    arrival->step = IS_DONE;
}

static void ask_back(const struct front *front, struct arrival *arrival, const char *target) {
    const long long no_body = 0;
    AUTO_LIST struct list words = {0};
    list_add(&words, MHD_HTTP_METHOD_CONNECT);
    list_add(&words, target);
    arrival->channel = front_take_channel(front);
    channel_send_words(arrival->channel, PACKET_HEAD, &words);
    channel_send(arrival->channel, PACKET_BEGIN, &no_body, sizeof no_body);
    enter(arrival, AWAITS_VERDICT, FRONT_IDLE_SECONDS);
}

void arrival_add(struct front *front, int socket, unsigned local_port) {
    struct arrival **last = &front->arrivals;
    size_t count = 0;
    for (; *last; last = &(*last)->next)
        count++;
    if (count >= FRONT_MOST_CONNECTIONS) {
        close(socket);
        return;
    }
    struct arrival *arrival = allocated(calloc(1, sizeof *arrival));
    *arrival = (struct arrival){.socket = socket, .channel = -1, .is_local = local_port != 0};
    *last = arrival;
    enter(arrival, AWAITS_HEAD, FRONT_IDLE_SECONDS);
    if (!arrival->is_local)
        return;
    AUTO_FREE char *target = text_format(CHANNEL_LOCAL_PORT "%u", local_port);
    ask_back(front, arrival, target);
}

// Gives 0 if nothing has come, and then ends an arrival whose client has gone.
static size_t peek(struct arrival *arrival, char *bytes, size_t room) {
    ssize_t size = recv(arrival->socket, bytes, room, MSG_PEEK | MSG_DONTWAIT);
    if (size == 0 || (size < 0 && errno != EAGAIN))
        arrival->step = IS_DONE;
    return size > 0 ? (size_t)size : 0;
}

static void hand_to_server(struct front *front, struct arrival *arrival,
                           const struct inside *inside) {
    inside_serve(front, arrival->socket, inside);
    arrival->socket = -1;
    arrival->step = IS_DONE;
}

// What follows the head stays in the socket, for whoever serves it.
static void read_head(struct front *front, struct arrival *arrival) {
    char bytes[CONNECT_HEAD_LARGEST];
    size_t size = peek(arrival, bytes, sizeof bytes);
    if (size == 0)
        return;
    if (arrival->head.text.size == 0 && !connect_head_begins(bytes, size)) {
        hand_to_server(front, arrival, NULL);
        return;
    }
    size_t taken = connect_head_feed(&arrival->head, bytes, size);
    if (recv(arrival->socket, bytes, taken, MSG_DONTWAIT) != (ssize_t)taken)
        arrival->step = IS_DONE;
    else if (arrival->head.state == CONNECT_WHOLE)
        ask_back(front, arrival, arrival->head.target);
    else if (arrival->head.state == CONNECT_MALFORMED)
        refuse_plainly(arrival, MHD_HTTP_BAD_REQUEST,
                       "the broker cannot read this CONNECT; send NAME:PORT, in a short head");
}

// A host that only did not answer fails the CONNECT, as it would have failed a connection.
static void answer_inside(struct arrival *arrival) {
    struct inside *inside = &arrival->inside;
    bool has_host = !arrival->is_local && host_parse(arrival->head.target, 0, &inside->host);
    bool is_plain = arrival->head.wants_plain_refusal || !has_host ||
                    inside->refusal_status == MHD_HTTP_BAD_GATEWAY;
    if (inside->refusal_status && is_plain) {
        refuse_plainly(arrival, inside->refusal_status, inside->refusal.message);
        return;
    }
    say(arrival, ESTABLISHED);
    enter(arrival, AWAITS_FIRST_BYTE,
          inside->refusal_status ? REFUSED_SECONDS : FRONT_IDLE_SECONDS);
}

static void take_verdict(struct arrival *arrival) {
    static struct packet packet;
    AUTO_LIST struct list words = {0};
    enum reception reception = channel_receive(arrival->channel, &packet);
    if (reception == RECEIVED_NOTHING)
        return;
    // Not before the END, or the back could find the channel shut, and leave the socket unread.
    if (reception == RECEIVED_PACKET && packet.type == PACKET_HEAD) {
        arrival->is_relayed = channel_read_status(&packet, &words) == CONNECT_RELAY;
        return;
    }
    arrival->step = IS_DONE;
    if (reception == RECEIVED_CLOSE)
        return;
    if (arrival->is_relayed) {
        say(arrival, ESTABLISHED);
        channel_send_socket(arrival->channel, arrival->socket);
        return;
    }
    if (packet.type == PACKET_REFUSAL) {
        arrival->inside.refusal_status = channel_read_status(&packet, &words);
        error_format(&arrival->inside.refusal, ERROR_BROKER_REFUSED, "%s",
                     words.count > 0 ? words.items[0] : "");
    }
    close(arrival->channel);
    arrival->channel = -1;
    answer_inside(arrival);
}

static void read_first_byte(struct front *front, struct arrival *arrival) {
    char first;
    if (peek(arrival, &first, sizeof first) == 0)
        return;
    arrival->inside.is_plain = first != TLS_HANDSHAKE;
    hand_to_server(front, arrival, &arrival->inside);
}

static void advance(struct front *front, struct arrival *arrival) {
    if (arrival->step == AWAITS_HEAD)
        read_head(front, arrival);
    else if (arrival->step == AWAITS_VERDICT)
        take_verdict(arrival);
    else
        read_first_byte(front, arrival);
}

void arrival_watch_all(const struct front *front, struct watches *watches) {
    for (struct arrival *each = front->arrivals; each; each = each->next) {
        int awaited = each->step == AWAITS_VERDICT ? each->channel : each->socket;
        each->watch = watches_add(watches, awaited, POLLIN);
    }
}

void arrival_advance_all(struct front *front, const struct watches *watches) {
    struct arrival **place = &front->arrivals;
    while (*place) {
        struct arrival *arrival = *place;
        if (watches_events(watches, arrival->watch))
            advance(front, arrival);
        if (arrival->step != IS_DONE && process_clock_ms() < arrival->deadline_ms) {
            place = &arrival->next;
            continue;
        }
        *place = arrival->next;
        cleanup_fd(&arrival->socket);
        cleanup_fd(&arrival->channel);
        connect_head_clear(&arrival->head);
        free(arrival);
    }
}
