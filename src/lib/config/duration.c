#include "lib/config/duration.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define LONGEST_MS (3650 * 86400e3)

static long long whole_milliseconds(double value) {
    if (value > 0 && value < 1)
        return 1;
    return (long long)(value + 0.001); // 1.001 * 1000 is just below 1001
}

bool duration_parse(const char *option, const char *text, long long *milliseconds,
                    struct error *error) {
    static const struct {
        const char *name;
        double milliseconds;
    } units[] = {{"", 1e3}, {"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}, {"d", 86400e3}};
    char *unit;
    double number = strtod(text, &unit);
    bool plain = unit != text && unit == text + strspn(text, "0123456789.");
    for (size_t i = 0; plain && i < COUNT(units); i++) {
        double value = number * units[i].milliseconds;
        if (text_is(unit, units[i].name) && value <= LONGEST_MS) {
            *milliseconds = whole_milliseconds(value);
            return true;
        }
    }
    return error_set(error, ERROR_USAGE,
                     "%s cannot be '%.80s'; write a time such as 90, 0.5s, 30m or 2h", option,
                     text);
}
