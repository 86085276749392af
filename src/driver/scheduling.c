#include "driver/scheduling.h"

#include <linux/ioprio.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_CPUS 8192

// A container may deny any of these calls, and then the run goes on with what it has.
void scheduling_reset(void) {
    static cpu_set_t cpus[MAX_CPUS / CPU_SETSIZE];
    syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, IOPRIO_CLASS_NONE);
    syscall(SYS_set_mempolicy, MPOL_DEFAULT, NULL, 0);
    // Those of init, which leave out the CPUs that the host keeps for other work.
    if (sched_getaffinity(1, sizeof cpus, cpus) == 0)
        sched_setaffinity(0, sizeof cpus, cpus);
}
