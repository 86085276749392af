#include "root/limits.h"

#include "lib/base/cleanup.h"

#include <sys/param.h>
#include <sys/resource.h>

#define MIB (1024UL * 1024)
#define NONE RLIM_INFINITY

// Where root may not raise a hard limit, one below `least` is refused: it could make a lookup or a
// PAM module fail unnoticed.
static const struct usual {
    __rlimit_resource_t resource;
    const char *name;
    rlim_t soft, hard, least;
} usual_limits[] = {
    {RLIMIT_NOFILE, "nofile", 1024, 524288, 64},
    {RLIMIT_AS, "as", NONE, NONE, 256 * MIB},
    {RLIMIT_DATA, "data", NONE, NONE, 256 * MIB},
    {RLIMIT_STACK, "stack", 8 * MIB, NONE, MIB},
    {RLIMIT_FSIZE, "fsize", NONE, NONE, MIB},
    {RLIMIT_CPU, "cpu", NONE, NONE, 10},
    {RLIMIT_CORE, "core", 0, NONE, 0},
    {RLIMIT_RSS, "rss", NONE, NONE, 0},
    {RLIMIT_NPROC, "nproc", 4096, 4096, 0},
    {RLIMIT_SIGPENDING, "sigpending", 16384, 16384, 0},
    {RLIMIT_MEMLOCK, "memlock", 8 * MIB, 8 * MIB, 0},
    {RLIMIT_LOCKS, "locks", NONE, NONE, 0},
    {RLIMIT_MSGQUEUE, "msgqueue", 819200, 819200, 0},
    {RLIMIT_NICE, "nice", 0, 0, 0},
    {RLIMIT_RTPRIO, "rtprio", 0, 0, 0},
    {RLIMIT_RTTIME, "rttime", NONE, NONE, 0},
};

static bool reset_one(const struct usual *usual) {
    struct rlimit limit = {usual->soft, usual->hard};
    if (setrlimit(usual->resource, &limit) == 0)
        return true;
    if (errno != EPERM || getrlimit(usual->resource, &limit) != 0)
        return false;
    limit.rlim_cur = MIN(usual->soft, limit.rlim_max);
    return limit.rlim_max >= usual->least && setrlimit(usual->resource, &limit) == 0;
}

bool limits_reset(struct error *error) {
    for (size_t i = 0; i < COUNT(usual_limits); i++)
        if (!reset_one(&usual_limits[i]))
            return error_set(error, ERROR_SYSTEM,
                             "the caller's hard limit '%s' is too low; raise it",
                             usual_limits[i].name);
    return true;
}
