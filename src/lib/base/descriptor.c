#include "lib/base/descriptor.h"

#include "lib/base/name.h"

#include <limits.h>

int descriptor_parse(const char *text) {
    id_t number;
    if (!name_to_id(text, &number) || number > INT_MAX)
        return -1;
    return (int)number;
}
