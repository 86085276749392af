// A budget as people write it: "$20/day $200/month", "5M/day" or "unlimited".
#pragma once

#include "lib/base/error.h"

#include <stddef.h>

enum unit {
    UNIT_DOLLARS,
    UNIT_TOKENS,
    UNIT_COUNT
};

enum period {
    PERIOD_DAY,
    PERIOD_MONTH,
    PERIOD_COUNT
};

struct limit {
    enum unit unit;
    enum period period;
    long long amount; // tokens, or billionths of a dollar
};

// All zeros has no limit.
struct budget {
    struct limit limits[UNIT_COUNT * PERIOD_COUNT];
    size_t count;
    bool says_unlimited;
};

// Adds the words up to the NULL that ends them. The error's code is ERROR_USAGE.
MUST_CHECK bool budget_add_words(struct budget *budget, char *const *words, struct error *error);

bool budget_has_unit(const struct budget *budget, enum unit unit);

const char *budget_unit_name(enum unit unit);
const char *budget_period_name(enum period period);

// "$20.00" or "5000000 tokens".
char *budget_show_amount(enum unit unit, long long amount);
