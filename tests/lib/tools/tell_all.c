// In the driver's place: prints the names of its variables and where its descriptors lead, on the
// report pipe if it was given one.
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    REPORT_ARGUMENT = 4,
    MOST_DESCRIPTORS = 256,
};

int main(int argc, char **argv) {
    int out = argc > REPORT_ARGUMENT && strcmp(argv[REPORT_ARGUMENT], "3") == 0 ? 3 : 1;
    dprintf(out, "\n");
    for (char **entry = environ; *entry; entry++)
        dprintf(out, "%.*s\n", (int)strcspn(*entry, "="), *entry);
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++) {
        char link[32];
        char target[PATH_MAX] = "";
        snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        if (readlink(link, target, sizeof target - 1) > 0)
            dprintf(out, "%s\n", target);
    }
    return 0;
}
