// An answer, from the back to the client.
#pragma once

#include "broker/front/request.h"

// Whether more of the answer is wanted now. A slow client leaves the rest with the back.
bool reply_has_room(const struct request *request);

// Takes what the back has sent.
void reply_receive(struct request *request);

// Makes the answer an error, in the shape that the client shows.
void reply_refuse(struct request *request, unsigned status, const char *message);

// Queues the answer. If there is none yet, suspends the connection.
enum MHD_Result reply_send(struct request *request);
