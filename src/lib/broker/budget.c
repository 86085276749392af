#include "lib/broker/budget.h"

#include "lib/base/text.h"
#include "lib/broker/amount.h"

#include <ctype.h>

// A billion dollars. Twice this still fits in a long long.
#define LARGEST_AMOUNT (NANOS_IN_DOLLAR * NANOS_IN_DOLLAR)

const char *budget_unit_name(enum unit unit) {
    return unit == UNIT_DOLLARS ? "dollars" : "tokens";
}

const char *budget_period_name(enum period period) {
    return period == PERIOD_DAY ? "day" : "month";
}

char *budget_show_amount(enum unit unit, long long amount) {
    return unit == UNIT_DOLLARS ? amount_dollars(amount) : text_format("%lld tokens", amount);
}

static long long scale_of_suffix(char suffix) {
    switch (tolower((unsigned char)suffix)) {
    case 'k':
        return 1000;
    case 'm':
        return 1000000;
    case 'b':
    case 'g':
        return 1000000000;
    default:
        return 1;
    }
}

// Gives what follows the amount, or NULL.
static const char *parse_amount(const char *word, struct limit *limit) {
    limit->unit = *word == '$' ? UNIT_DOLLARS : UNIT_TOKENS;
    if (limit->unit == UNIT_DOLLARS)
        return amount_parse(word + 1, NANOS_IN_DOLLAR, LARGEST_AMOUNT, &limit->amount);
    long long scale = scale_of_suffix(word[strspn(word, "0123456789.")]);
    const char *rest = amount_parse(word, scale, LARGEST_AMOUNT / 10, &limit->amount);
    return rest && scale > 1 ? rest + 1 : rest;
}

static bool parse_limit(const char *word, struct limit *limit) {
    const char *rest = parse_amount(word, limit);
    if (!rest || *rest != '/')
        return false;
    for (limit->period = 0; limit->period < PERIOD_COUNT; limit->period++)
        if (strcasecmp(rest + 1, budget_period_name(limit->period)) == 0)
            return true;
    return false;
}

static bool add_limit(struct budget *budget, const char *word, struct error *error) {
    struct limit limit;
    if (!parse_limit(word, &limit))
        return error_set(error, ERROR_USAGE,
                         "'%.80s' is not a budget; write one such as $20/day or 5M/month, with no "
                         "space or comma in it",
                         word);
    for (size_t i = 0; i < budget->count; i++)
        if (budget->limits[i].unit == limit.unit && budget->limits[i].period == limit.period)
            return error_set(error, ERROR_USAGE, "there are two limits in %s for a %s; keep one",
                             budget_unit_name(limit.unit), budget_period_name(limit.period));
    budget->limits[budget->count++] = limit;
    return true;
}

bool budget_add_words(struct budget *budget, char *const *words, struct error *error) {
    for (; words && *words; words++) {
        if (strcasecmp(*words, "unlimited") == 0)
            budget->says_unlimited = true;
        else if (!add_limit(budget, *words, error))
            return false;
    }
    if (budget->says_unlimited && budget->count > 0)
        return error_set(error, ERROR_USAGE, "the budget is unlimited and has a limit; keep one");
    return true;
}

bool budget_has_unit(const struct budget *budget, enum unit unit) {
    for (size_t i = 0; i < budget->count; i++)
        if (budget->limits[i].unit == unit)
            return true;
    return false;
}
