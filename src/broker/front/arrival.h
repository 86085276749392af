// A proxy's new connections, until it is known who serves each: libmicrohttpd, or the back's relay.
#pragma once

#include "broker/front/front.h"
#include "broker/watch.h"

// Takes the socket over. `local_port` is 0 for one that came to the proxy itself.
void arrival_add(struct front *front, int socket, unsigned local_port);

// Once in each turn of the loop: before it waits, and after.
void arrival_watch_all(const struct front *front, struct watches *watches);
void arrival_advance_all(struct front *front, const struct watches *watches);
