#include "admin/broker/since.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/config/duration.h"

// Written back, a date that exists is the text that it was read from.
static bool parse_date(const char *text, const char *form, time_t *since) {
    struct tm parts = {.tm_mday = 1};
    char again[32] = "";
    if (!strptime(text, form, &parts))
        return false;
    *since = timegm(&parts);
    strftime(again, sizeof again, form, &parts);
    return text_is(text, again);
}

bool since_parse(const char *text, time_t now, time_t *since, struct error *error) {
    static const char *const forms[] = {"%Y-%m", "%F", "%FT%RZ", "%FT%TZ"};
    long long ago_ms;
    for (size_t i = 0; i < COUNT(forms); i++)
        if (parse_date(text, forms[i], since))
            return true;
    if (!duration_parse("--since", text, &ago_ms, error))
        return error_set(error, ERROR_USAGE,
                         "--since cannot be '%.80s'; write 12h, 7d, 2027-01, 2027-01-31 or "
                         "2027-01-31T09:00:00Z",
                         text);
    *since = now - (time_t)(ago_ms / 1000);
    return true;
}
