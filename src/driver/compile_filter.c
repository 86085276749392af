// Run by make, and not part of the driver: prints the usual filters as a header, so that no launch
// has to compile one. In a cross build, the argument is the target's processor.
#include "driver/filter.h"

#include <linux/filter.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool print_filter(const char *name, uint32_t machine, enum network network) {
    scmp_filter_ctx filter = filter_build(machine, filter_default_calls, network);
    FILE *code = tmpfile();
    int length = 0;
    if (!filter || !code || seccomp_export_bpf(filter, fileno(code)) != 0)
        return false;
    seccomp_release(filter);
    fseek(code, 0, SEEK_SET);
    printf("#define %s", name);
    for (struct sock_filter step; fread(&step, sizeof step, 1, code) == 1; length++)
        printf(" \\\n    {%#x, %u, %u, %#x},", step.code, step.jt, step.jf, step.k);
    printf("\n#define %s_LENGTH %d\n", name, length);
    return fclose(code) == 0 && length > 0;
}

// These two have the same byte order and the same numbers for ioctls. Other machines may not.
static bool is_portable(uint32_t machine) {
    return machine == SCMP_ARCH_X86_64 || machine == SCMP_ARCH_AARCH64;
}

int main(int argc, char **argv) {
    uint32_t native = seccomp_arch_native();
    uint32_t target = argc > 1 ? seccomp_arch_resolve_name(argv[1]) : native;
    if (argc > 1 && !(is_portable(native) && is_portable(target))) {
        printf("#define DEFAULT_FILTER {0}\n#define DEFAULT_FILTER_LENGTH 0\n");
        printf("#define LISTED_FILTER {0}\n#define LISTED_FILTER_LENGTH 0\n");
    } else if (!print_filter("DEFAULT_FILTER", target, NETWORK_HOST) ||
               !print_filter("LISTED_FILTER", target, NETWORK_LISTED)) {
        return EXIT_FAILURE;
    }
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
