// How a run's front and back talk. Each request has a channel: a socket that keeps packets apart.
// The back makes them, and always has one spare waiting on the run's control socket.
//
//   a model call    HEAD [ROOM...] [CALL] BEGIN [BODY...]     or HEAD [ROOM...] REFUSAL
//   a whole URL     HEAD BEGIN [BODY...] END
//   a CONNECT       HEAD BEGIN, and after the answer CONNECT_RELAY, SOCKET
//   the answer      HEAD [BODY...] END                        or REFUSAL
//
// An answer that stops before its END was cut. The front closes the channel when its client has
// gone. The back believes nothing that comes, and takes each packet only in its turn.
#pragma once

#include "lib/base/list.h"

enum packet_type {
    PACKET_HEAD = 1, // words: the method and the target, or the status; then each header's two
    PACKET_ROOM,     // the front holds a further MiB of the body
    PACKET_CALL,     // a struct call
    PACKET_BEGIN,    // a long long, the body's length or LENGTH_UNKNOWN: it is ready to be judged
    PACKET_BODY,
    PACKET_END,
    PACKET_REFUSAL, // words: the status, and the message
    PACKET_SOCKET,  // comes with the client's socket
};

// Before its number, the target of a CONNECT that stands for a connection to a local port.
#define CHANNEL_LOCAL_PORT "local-port/"

// The statuses of the answer to a CONNECT that is not refused.
enum {
    CONNECT_RELAY = 200, // the host has answered, and the back wants the client's socket
    CONNECT_READ = 203,  // the front is to read the requests inside
};

enum {
    LENGTH_UNKNOWN = -1,
    PACKET_LARGEST = 64 * 1024,
    HTTP_TOO_LARGE = 413, // libmicrohttpd has renamed it twice
};

struct packet {
    unsigned char type;
    int socket; // of a PACKET_SOCKET, for the receiver to close; else -1
    size_t size;
    char data[PACKET_LARGEST];
};

enum reception {
    RECEIVED_PACKET,
    RECEIVED_NOTHING,
    RECEIVED_CLOSE,
};

// None of these waits. A channel that is full for now fails with EAGAIN.
bool channel_send(int channel, enum packet_type type, const void *data, size_t size);
bool channel_send_words(int channel, enum packet_type type, const struct list *words);
bool channel_send_refusal(int channel, unsigned status, const char *message);
bool channel_send_socket(int channel, int socket);
enum reception channel_receive(int channel, struct packet *packet);

// Whether a request's target is a whole URL, as one to a proxy has.
bool channel_is_url(const char *target);

// Adds the packet's words to the list.
void channel_read_words(const struct packet *packet, struct list *words);

// For a packet whose first word is a status. Gives that, or 0, and adds the other words.
unsigned channel_read_status(const struct packet *packet, struct list *words);
