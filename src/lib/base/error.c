#include "lib/base/error.h"

#include "lib/base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define ERROR_AS_ROW(code, name, status) {name, status},
static const struct {
    const char *name;
    int status;
} codes[] = {ERROR_CODES(ERROR_AS_ROW)};

const char *error_name(enum error_code code) {
    return codes[code].name;
}

int error_status(enum error_code code) {
    return codes[code].status;
}

void error_format(struct error *error, enum error_code code, const char *form, ...) {
    const int half = (int)(sizeof error->message - sizeof "...") / 2;
    int cause = errno;
    char *whole;
    va_list values;
    va_start(values, form);
    int length = vasprintf(&whole, form, values);
    va_end(values);
    allocated(length < 0 ? NULL : whole);
    // A long name loses its middle, and not the reason and the way out, which come last.
    if (length >= (int)sizeof error->message)
        snprintf(error->message, sizeof error->message, "%.*s...%s", half, whole,
                 whole + length - half);
    else
        memcpy(error->message, whole, (size_t)length + 1);
    free(whole);
    error->code = code;
    errno = cause;
}
