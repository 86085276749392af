// Run by make, and not part of usher-root: prints the default filter as a header, so that no launch
// has to compile it.
#include "root/filter.h"

#include <linux/filter.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    scmp_filter_ctx filter = filter_build(filter_default_calls);
    FILE *code = tmpfile();
    int length = 0;
    if (!filter || !code || seccomp_export_bpf(filter, fileno(code)) != 0)
        return EXIT_FAILURE;
    seccomp_release(filter);
    rewind(code);
    printf("#define DEFAULT_FILTER");
    for (struct sock_filter step; fread(&step, sizeof step, 1, code) == 1; length++)
        printf(" \\\n    {%#x, %u, %u, %#x},", step.code, step.jt, step.jf, step.k);
    printf("\n#define DEFAULT_FILTER_LENGTH %d\n", length);
    return fclose(code) == 0 && fflush(stdout) == 0 && length > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
