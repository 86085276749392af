// In the driver's place: prints the names of its variables and where its descriptors lead, on the
// report pipe if it was given one.
// Where the channel leads goes in /run/driver-notes, if that is there.
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    REPORT_ARGUMENT = 4,
    CHANNEL_ARGUMENT = 6,
    MOST_DESCRIPTORS = 256,
};

// Empty if the descriptor is not open.
static const char *target_of(long fd) {
    static char target[PATH_MAX];
    char link[64];
    snprintf(link, sizeof link, "/proc/self/fd/%ld", fd);
    ssize_t length = readlink(link, target, sizeof target - 1);
    target[length > 0 ? length : 0] = '\0';
    return target;
}

int main(int argc, char **argv) {
    if (argc <= CHANNEL_ARGUMENT)
        return EXIT_FAILURE;
    int out = strcmp(argv[REPORT_ARGUMENT], "3") == 0 ? 3 : STDOUT_FILENO;
    dprintf(out, "\n");
    for (char **entry = environ; *entry; entry++)
        dprintf(out, "%.*s\n", (int)strcspn(*entry, "="), *entry);
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++)
        if (*target_of(fd))
            dprintf(out, "%s\n", target_of(fd));
    const char *channel = target_of(strtol(argv[CHANNEL_ARGUMENT], NULL, 10));
    dprintf(open("/run/driver-notes", O_WRONLY), "channel=%s", channel);
    return EXIT_SUCCESS;
}
