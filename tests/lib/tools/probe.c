// A harness that prints, as JSON, what it was started with. It is C because an interpreter would
// change its own signals, descriptors and environment before it could look at them.
#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    HIGHEST_FD = 1024
};

// Latin-1, so that every byte survives the trip.
static json_t *bytes(const char *text) {
    static char wide[1024 * 1024];
    size_t size = 0;
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at >= 0x80)
            wide[size++] = (char)(0xc0 | *at >> 6);
        wide[size++] = (char)(*at >= 0x80 ? 0x80 | (*at & 0x3f) : *at);
    }
    return json_stringn(wide, size);
}

static json_t *vector(char **items) {
    json_t *array = json_array();
    for (; *items; items++)
        json_array_append_new(array, bytes(*items));
    return array;
}

static json_t *descriptors(void) {
    json_t *array = json_array();
    for (int fd = 0; fd < HIGHEST_FD; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            json_array_append_new(array, json_integer(fd));
    return array;
}

static json_t *contents(const char *path) {
    char text[16384] = "";
    int fd = open(path, O_RDONLY);
    if (fd < 0)
        return json_null();
    ssize_t size = read(fd, text, sizeof text - 1);
    close(fd);
    return size < 0 ? json_null() : bytes(text);
}

int main(int argc, char **argv) {
    char cwd[4096] = "";
    struct itimerval timer;
    int subreaper = 0;
    (void)argc;
    getitimer(ITIMER_REAL, &timer);
    prctl(PR_GET_CHILD_SUBREAPER, &subreaper);
    json_t *seen =
        json_pack("{so so so}", "argv", vector(argv), "env", vector(environ), "fds", descriptors());
    json_object_set_new(seen, "cwd", getcwd(cwd, sizeof cwd) ? bytes(cwd) : json_null());
    json_object_set_new(seen, "pid", json_integer(getpid()));
    json_object_set_new(seen, "timer", json_integer(timer.it_value.tv_sec));
    json_object_set_new(seen, "subreaper", json_integer(subreaper));
    json_object_set_new(seen, "personality", json_integer(personality(0xffffffff)));
    json_object_set_new(seen, "status", contents("/proc/self/status"));
    json_object_set_new(seen, "stat", contents("/proc/self/stat"));
    json_object_set_new(seen, "limits", contents("/proc/self/limits"));
    json_object_set_new(seen, "oom_score_adj", contents("/proc/self/oom_score_adj"));
    json_dumpf(seen, stdout, JSON_ENSURE_ASCII);
    json_decref(seen);
    return puts("") < 0;
}
