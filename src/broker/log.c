#include "broker/log.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <stdarg.h>

void log_line(const char *form, ...) {
    char text[2048];
    va_list values;
    va_start(values, form);
    vsnprintf(text, sizeof text, form, values);
    va_end(values);
    AUTO_FREE char *escaped = text_escape(text, "");
    dprintf(STDERR_FILENO, "usher-broker: %s\n", escaped);
}
