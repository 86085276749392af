#include "lib/base/error.h"

#include <stdarg.h>
#include <stdio.h>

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
    va_list values;
    va_start(values, form);
    vsnprintf(error->message, sizeof error->message, form, values);
    va_end(values);
    error->code = code;
}
