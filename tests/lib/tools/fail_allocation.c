// For /etc/ld.so.preload, which even a setuid program obeys: makes one allocation of PROGRAM's
// fail, whether its own code or a library asked. The test fills in PLAN and reads the counts back.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifndef PROGRAM
#define PROGRAM "usher-root"
#endif
#define PLAN "/run/fail-allocation"

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);

// Process 0 is the first, and 1 its child. Each counts from 1.
struct plan {
    long process, nth;
    long counts[2];
};

static struct plan *plan;
static pid_t first;

__attribute__((constructor)) static void map_plan(void) {
    if (strcmp(program_invocation_short_name, PROGRAM) != 0)
        return;
    int fd = open(PLAN, O_RDWR);
    plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (plan == MAP_FAILED)
        abort();
    close(fd);
    first = getpid();
}

// libseccomp 2.5 can loop for ever after a failed allocation. An exec cancels this timer.
static void limit_cpu_time(void) {
    struct sigevent end = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    timer_t timer;
    if (timer_create(CLOCK_PROCESS_CPUTIME_ID, &end, &timer) != 0 ||
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 500000000}, NULL) != 0)
        abort();
}

static bool fails(void) {
    int process = getpid() != first;
    if (!plan || ++plan->counts[process] != plan->nth || process != plan->process)
        return false;
    limit_cpu_time();
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size) {
    return fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size) {
    return fails() ? NULL : __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size) {
    return fails() ? NULL : __libc_realloc(ptr, size);
}
