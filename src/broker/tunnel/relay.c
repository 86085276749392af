#include "broker/tunnel/relay.h"

#include "broker/tunnel/flow.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <unistd.h>

struct relay {
    struct relay *next;
    struct relay_parts parts;
    struct flow up, down;
    bool is_watched;
    size_t client_watch, server_watch;
};

// Neither splice nor close may then wait, and the front's filter keeps it from undoing this.
bool relay_can_use(int socket) {
    const struct linger never = {0};
    int protocol = 0;
    socklen_t size = sizeof protocol;
    if (getsockopt(socket, SOL_SOCKET, SO_PROTOCOL, &protocol, &size) != 0)
        return false;
    if (protocol != IPPROTO_TCP || fcntl(socket, F_SETFL, O_NONBLOCK) != 0)
        return false;
    return setsockopt(socket, SOL_SOCKET, SO_LINGER, &never, sizeof never) == 0;
}

void relay_start(struct run *run, const struct relay_parts *parts) {
    struct relay *relay = allocated(calloc(1, sizeof *relay));
    relay->parts = *parts;
    relay->up = (struct flow){.from = parts->client, .to = parts->server};
    relay->down = (struct flow){.from = parts->server, .to = parts->client};
    relay->next = run->relays;
    run->relays = relay;
}

static void end(struct relay **place) {
    struct relay *relay = *place;
    *place = relay->next;
    relay->parts.passage.row.sent = relay->up.moved;
    relay->parts.passage.row.received = relay->down.moved;
    passage_end(&relay->parts.passage);
    flow_abandon(&relay->up);
    flow_abandon(&relay->down);
    close(relay->parts.client);
    close(relay->parts.server);
    locks_close(&relay->parts.slot);
    free(relay);
}

// A socket from which nothing is wanted is left out, since its hang-up would wake the loop at once.
static size_t watch(struct watches *watches, const struct flow *out, const struct flow *in) {
    int events = flow_wants_input(out) ? POLLIN : 0;
    if (in->pending > 0)
        events |= POLLOUT;
    return watches_add(watches, events ? out->from : -1, events);
}

void relay_watch_all(const struct run *run, struct watches *watches) {
    for (struct relay *each = run->relays; each; each = each->next) {
        each->client_watch = watch(watches, &each->up, &each->down);
        each->server_watch = watch(watches, &each->down, &each->up);
        each->is_watched = true;
    }
}

// After a failure the other flow goes on, since a server's last words may precede its reset.
static void advance(struct flow *flow, int from_events, int to_events) {
    if (!(from_events & ~POLLOUT) && !(to_events & ~POLLIN))
        return;
    if (flow_advance(flow))
        return;
    flow_abandon(flow);
    shutdown(flow->from, SHUT_RD);
    shutdown(flow->to, SHUT_RDWR);
}

void relay_advance_all(struct run *run, const struct watches *watches) {
    struct relay **place = &run->relays;
    while (*place) {
        struct relay *relay = *place;
        if (relay->is_watched) {
            int client = watches_events(watches, relay->client_watch);
            int server = watches_events(watches, relay->server_watch);
            advance(&relay->up, client, server);
            advance(&relay->down, server, client);
        }
        if (relay->up.has_ended && relay->down.has_ended)
            end(place);
        else
            place = &relay->next;
    }
}

void relay_end_all(struct run *run, bool spares_local) {
    struct relay **place = &run->relays;
    while (*place) {
        if (spares_local && (*place)->parts.is_local)
            place = &(*place)->next;
        else
            end(place);
    }
}
