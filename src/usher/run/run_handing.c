#include "usher/run/run_handing.h"

#include "lib/base/cleanup.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "usher/run/run_env.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define misuse(error, ...) error_set(error, ERROR_USAGE, __VA_ARGS__)
#define cannot(error, ...) error_set(error, ERROR_CANNOT_GIVE, __VA_ARGS__)

bool run_handing_take_fd(const char *word, struct handing *handing, struct error *error) {
    int fd = descriptor_parse(word);
    if (fd < 0)
        return misuse(error, "--pass-fd %.20s is not a number; give one to each --pass-fd", word);
    if (fcntl(fd, F_GETFD) < 0)
        return misuse(error, "--pass-fd %.20s is not an open descriptor; pass one to usher", word);
    if (fd <= STDERR_FILENO)
        return misuse(error, "--pass-fd %d is stdio, which every run has; give a number above 2",
                      fd);
    if (handing_passes(handing, fd))
        return true;
    if (handing->passed_count == MAX_PASSED_FDS)
        return misuse(error, "--pass-fd names over %d descriptors; pass fewer", MAX_PASSED_FDS);
    // It travels on the channel, so no other launch, such as a job's shell, need inherit it.
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    handing->passed[handing->passed_count++] = (struct passed_fd){.fd = fd, .number = fd};
    return true;
}

bool run_handing_take_file(char *path, struct handing *handing, struct error *error) {
    if (!*path)
        return misuse(error, "--give has an empty name; name a file");
    for (size_t i = 0; i < handing->given_count; i++)
        if (text_is(handing->given[i].path, path))
            return true;
    if (handing->given_count == MAX_GIVEN_FILES)
        return misuse(error, "--give names over %d files; give fewer, or an archive",
                      MAX_GIVEN_FILES);
    handing->given[handing->given_count++] = (struct given_file){.fd = -1, .path = path};
    return true;
}

static bool check_not_passed(const char *option, int fd, const struct handing *handing,
                             struct error *error) {
    if (handing_passes(handing, fd))
        return misuse(error, "--pass-fd %d is also the descriptor of %s; give each its own", fd,
                      option);
    return true;
}

bool run_handing_check(const struct run_options *options, struct error *error) {
    const struct handing *handing = &options->handing;
    if (!check_not_passed("--status-fd", options->status_fd, handing, error))
        return false;
    if (!check_not_passed("--lifeline", options->guard.lifeline, handing, error))
        return false;
    for (char **path = options->env_files.items; path && *path; path++)
        if (!check_not_passed("--env-file", run_env_descriptor(*path), handing, error))
            return false;
    return true;
}

static bool cannot_read(const char *path, struct error *error) {
    if (errno == EFBIG)
        return cannot(error, "--give %s is over %d MiB; send it on stdin, or with --pass-fd", path,
                      MAX_GIVEN_MIB);
    return cannot(error, "cannot read --give %s: %m; name a file that the caller can read", path);
}

// Ahead of the open, which would disturb a FIFO's writer or a device.
static bool examine(struct given_file *file, struct error *error) {
    struct stat status;
    if (stat(file->path, &status) != 0)
        return cannot_read(file->path, error);
    if (!S_ISREG(status.st_mode))
        return cannot(error, "--give %s is not a regular file; %s", file->path,
                      S_ISDIR(status.st_mode) ? "give each file in the folder"
                                              : "save it to one, or use --pass-fd");
    if (status.st_size > MAX_GIVEN_BYTES) {
        errno = EFBIG;
        return cannot_read(file->path, error);
    }
    file->is_executable = status.st_mode & S_IXUSR;
    return true;
}

static bool take_snapshot(struct given_file *file, struct error *error) {
    size_t size;
    AUTO_FREE char *bytes = file_read(file->path, MAX_GIVEN_BYTES, &size);
    if (!bytes)
        return cannot_read(file->path, error);
    file->fd = memfd_create("given", MFD_CLOEXEC);
    if (file->fd < 0 || !handing_write(file->fd, bytes, size) || lseek(file->fd, 0, SEEK_SET) != 0)
        return cannot(error, "cannot hold --give %s in memory: %m; raise nofile and fsize",
                      file->path);
    return true;
}

bool run_handing_prepare(struct run_options *options, struct error *error) {
    struct handing *handing = &options->handing;
    for (size_t i = 0; i < handing->given_count; i++)
        if (!examine(&handing->given[i], error))
            return false;
    for (size_t i = 0; i < handing->given_count; i++)
        if (!take_snapshot(&handing->given[i], error))
            return false;
    if (handing->passed_count > 0 || handing->given_count > 0)
        options->launch.handing = handing;
    return true;
}
