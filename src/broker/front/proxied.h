// A request for a URL, from libmicrohttpd to the back. Its body is passed on as it comes.
#pragma once

#include "broker/front/request.h"

// Whether it is one: it came inside a CONNECT, or names its URL in full.
bool proxied_claims(const struct request *request);

// Each call that libmicrohttpd makes for it: for the head, for each part of the body, for its end,
// and after each wake until it is answered.
enum MHD_Result proxied_serve(struct request *request, const char *method, const char *bytes,
                              size_t *size);
