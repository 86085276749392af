#include "enter/notice.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/protocol/report.h"

#include <stdarg.h>

void notice(const char *form, ...) {
    AUTO_FREE char *message = NULL;
    va_list values;
    va_start(values, form);
    if (vasprintf(&message, form, values) < 0)
        message = NULL;
    va_end(values);
    report_notice(allocated(message));
}
