// The arguments of `usher connect`, which `usher` checks and the driver reads.
#pragma once

#include "lib/base/error.h"
#include "lib/base/name.h"

#include <stdint.h>

// `args` may be NULL.
MUST_CHECK static inline bool port_read(char *const *args, uint16_t *port, struct error *error) {
    id_t number = 0;
    if (!args || !args[0] || args[1])
        return error_set(error, ERROR_USAGE, "usher connect takes one port; give one such as 3000");
    if (!name_to_id(args[0], &number) || number == 0 || number > UINT16_MAX)
        return error_set(error, ERROR_USAGE, "'%.80s' is not a port; give a number from 1 to 65535",
                         args[0]);
    *port = (uint16_t)number;
    return true;
}
