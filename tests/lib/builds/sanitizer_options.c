// Linked into the programs of scripts/assure's build only. They clear their environment, or may not
// read it, so the sanitizers' options cannot come from there.
#include <string.h>

int __real_setenv(const char *name, const char *value, int replace);

// Reports go to files, where they count even if a test expected the program to fail. LeakSanitizer
// has to trace the process, which the programs forbid; scripts/assure turns it on for unit tests.
// The rest keeps the sanitizers from changing the limits, signals and memory that tests look at.
const char *__asan_default_options(void) {
    return "log_path=/var/world/traces/report:detect_leaks=0:disable_coredump=0:"
           "handle_segv=0:handle_sigbus=0:handle_sigfpe=0:use_sigaltstack=0:"
           "quarantine_size_mb=4";
}

const char *__ubsan_default_options(void) {
    return "print_stacktrace=1";
}

// The coverage library leaves itself a note in the environment, which a harness would inherit.
int __wrap_setenv(const char *name, const char *value, int replace) {
    return strcmp(name, "__LLVM_PROFILE_RT_INIT_ONCE") == 0 ? 0
                                                            : __real_setenv(name, value, replace);
}
