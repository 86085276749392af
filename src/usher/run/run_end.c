#include "usher/run/run_end.h"

const char *run_end_reason(const struct run_end *end) {
    static const char *const reasons[] = {[END_EXIT] = "exit",
                                          [END_TIMEOUT] = "timeout",
                                          [END_STOPPED] = "stopped",
                                          [END_CALLER_GONE] = "caller-gone"};
    return reasons[end->reason];
}
