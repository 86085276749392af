#include "usher/guard/keeper_care.h"

#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

void keeper_care_hasten(pid_t keeper) {
    cpu_set_t ours;
    if (sched_getaffinity(0, sizeof ours, &ours) == 0)
        sched_setaffinity(keeper, sizeof ours, &ours);
    if (getpriority(PRIO_PROCESS, (id_t)keeper) > 0)
        setpriority(PRIO_PROCESS, (id_t)keeper, 0);
    int policy = sched_getscheduler(keeper);
    int reset_on_fork = policy & SCHED_RESET_ON_FORK; // only root may clear it
    if (policy == (SCHED_IDLE | reset_on_fork) || policy == (SCHED_BATCH | reset_on_fork))
        sched_setscheduler(keeper, SCHED_OTHER | reset_on_fork, &(struct sched_param){0});
}

void keeper_care_reap(pid_t keeper, struct rusage *used) {
    int status;
    while (wait4(keeper, &status, WUNTRACED, used) == keeper && WIFSTOPPED(status))
        kill(keeper, SIGCONT);
}
