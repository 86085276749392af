#include "lib/policy/amounts.h"

#include "lib/base/text.h"
#include "lib/runs/cgroup.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

#define LEAST_MEMORY (1024.0 * 1024) // less is a number whose unit was forgotten
#define MOST_TASKS 4194304           // the kernel's

// What one `unit` is worth, or 0 if there is no such unit.
typedef double unit_scale(const char *unit);

static long long read_amount(const char *text, unit_scale *scale, double least, double most) {
    char *unit;
    if (!text || strcasecmp(text, "infinity") == 0)
        return AMOUNT_UNLIMITED;
    double number = strtod(text, &unit);
    if (unit != text + strspn(text, "0123456789."))
        return AMOUNT_INVALID;
    double amount = number * scale(unit + strspn(unit, " \t"));
    return amount >= least && amount <= most ? (long long)amount : AMOUNT_INVALID;
}

static double bytes_in(const char *unit) {
    static const char powers[] = "BKMGT";
    if (text_is(unit, "%"))
        return (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE) / 100;
    if (!*unit || strcasecmp(unit, "B") == 0)
        return 1;
    const char *power = strchr(powers + 1, toupper((unsigned char)*unit));
    bool ends_well = !unit[1] || !strcasecmp(unit + 1, "B") || !strcasecmp(unit + 1, "iB");
    return power && ends_well ? (double)(1LL << 10 * (power - powers)) : 0;
}

static double microseconds_in(const char *unit) {
    return text_is(unit, "%") ? CGROUP_CPU_PERIOD_US / 100.0 : 0;
}

static double tasks_in(const char *unit) {
    return *unit ? 0 : 1;
}

long long amount_of_memory(const char *text) {
    return read_amount(text, bytes_in, LEAST_MEMORY, 1e18);
}

long long amount_of_disk(const char *text) {
    if (text && strchr(text, '%'))
        return AMOUNT_INVALID;
    return amount_of_memory(text);
}

long long amount_of_cpu(const char *text) {
    return read_amount(text, microseconds_in, CGROUP_CPU_PERIOD_US / 100.0, 1e10);
}

long long amount_of_tasks(const char *text) {
    if (text && strchr(text, '.')) // 2.000 is two thousand to some, and two to strtod
        return AMOUNT_INVALID;
    return read_amount(text, tasks_in, 1, MOST_TASKS);
}
