// Reading a harness's JSON whatever its strings hold. A model's text can be cut anywhere, even in
// the middle of a character, and jansson would refuse the whole line for that.
#pragma once

#include <jansson.h>

// Bytes that are not UTF-8, half a surrogate pair and \u0000 each become U+FFFD. Numbers are all
// reals. NULL if it is still not JSON.
json_t *lenient_json_parse(const char *text);
