#include "lib/protocol/handing.h"

#include "lib/base/cleanup.h"
#include "lib/base/descriptor.h"
#include "lib/base/io.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>

enum item_kind {
    ITEM_DESCRIPTOR,
    ITEM_FILE,
    ITEM_EXECUTABLE_FILE,
};

// It is sent up to the NUL that ends its path.
struct item {
    int kind;
    int number;          // a descriptor's
    char path[PATH_MAX]; // a file's
};

bool handing_passes(const struct handing *handing, int number) {
    for (size_t i = 0; i < handing->passed_count; i++)
        if (handing->passed[i].number == number)
            return true;
    return false;
}

static bool send_item(int channel, struct item *item, int fd) {
    size_t size = offsetof(struct item, path) + strlen(item->path) + 1;
    return descriptor_send(channel, item, size, &fd, 1);
}

static bool send_items(int channel, const struct handing *handing) {
    if (fcntl(channel, F_SETFL, O_NONBLOCK) != 0) // nobody reads yet, so a wait would never end
        return false;
    for (size_t i = 0; i < handing->passed_count; i++) {
        struct item item = {.kind = ITEM_DESCRIPTOR, .number = handing->passed[i].number};
        if (!send_item(channel, &item, handing->passed[i].fd))
            return false;
    }
    for (size_t i = 0; i < handing->given_count; i++) {
        const struct given_file *file = &handing->given[i];
        struct item item = {.kind = file->is_executable ? ITEM_EXECUTABLE_FILE : ITEM_FILE};
        snprintf(item.path, sizeof item.path, "%s", file->path);
        if (!send_item(channel, &item, file->fd))
            return false;
    }
    return true;
}

bool handing_send(int channel, struct handing *handing, struct error *error) {
    bool sent = send_items(channel, handing);
    handing_close(handing);
    if (!sent)
        return error_set(error, ERROR_SYSTEM,
                         "cannot send what --pass-fd and --give name: %m; name fewer, or raise "
                         "the caller's nofile");
    return true;
}

void handing_close(struct handing *handing) {
    for (size_t i = 0; i < handing->passed_count; i++) {
        cleanup_fd(&handing->passed[i].fd);
        handing->passed[i].fd = -1;
    }
    for (size_t i = 0; i < handing->given_count; i++) {
        cleanup_fd(&handing->given[i].fd);
        handing->given[i].fd = -1;
    }
}

// A caller can start usher-root with a channel of its own, so the bounds are checked here too.
static bool take_item(const struct item *item, int fd, struct handing *handing) {
    if (item->kind == ITEM_DESCRIPTOR) {
        if (item->number <= STDERR_FILENO || handing->passed_count == MAX_PASSED_FDS)
            return false;
        handing->passed[handing->passed_count++] = (struct passed_fd){fd, item->number};
        return true;
    }
    if (!memchr(item->path, '\0', sizeof item->path) || handing->given_count == MAX_GIVEN_FILES)
        return false;
    bool is_executable = item->kind == ITEM_EXECUTABLE_FILE;
    handing->given[handing->given_count++] =
        (struct given_file){fd, text_copy(item->path), is_executable};
    return true;
}

static bool cannot_receive(const char *cause, struct error *error) {
    return error_set(error, ERROR_SYSTEM, "cannot receive what --pass-fd and --give name: %s",
                     cause);
}

bool handing_receive(int channel, struct handing *handing, struct error *error) {
    for (;;) {
        struct item item = {0};
        int fd;
        ssize_t size = descriptor_receive(channel, &item, sizeof item, &fd);
        if (size == 0 || (size < 0 && errno == EAGAIN))
            return true;
        if (size < 0)
            return cannot_receive("the channel failed; check the rule's deny_syscalls", error);
        if (fd < 0)
            return cannot_receive("a descriptor was lost; raise the member's nofile", error);
        if (!take_item(&item, fd, handing))
            return cannot_receive("the message is not usher's; call usher run", error);
    }
}

bool handing_write(int fd, const char *bytes, size_t size) {
    sighandler_t before = signal(SIGXFSZ, SIG_IGN);
    bool written = write_all(fd, bytes, size);
    signal(SIGXFSZ, before);
    return written;
}
