#include "lib/base/descriptor.h"

#include "lib/base/cleanup.h"
#include "lib/base/name.h"
#include "lib/base/text.h"

#include <limits.h>
#include <sys/socket.h>

int descriptor_parse(const char *text) {
    id_t number;
    if (!name_to_id(text, &number) || number > INT_MAX)
        return -1;
    return (int)number;
}

bool descriptor_send(int socket, void *data, size_t size, const int *fds, size_t count) {
    size_t fds_size = count * sizeof *fds;
    AUTO_FREE struct cmsghdr *control = allocated(calloc(1, CMSG_SPACE(fds_size)));
    struct iovec bytes = {.iov_base = data, .iov_len = size};
    struct msghdr message = {.msg_iov = &bytes, .msg_iovlen = 1};
    if (count > 0) {
        control->cmsg_level = SOL_SOCKET;
        control->cmsg_type = SCM_RIGHTS;
        control->cmsg_len = CMSG_LEN(fds_size);
        memcpy(CMSG_DATA(control), fds, fds_size);
        message.msg_control = control;
        message.msg_controllen = CMSG_SPACE(fds_size);
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL) == (ssize_t)size;
}

ssize_t descriptor_receive(int socket, void *data, size_t size, int *fd) {
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof *fd)];
    } control = {.room = ""};
    struct iovec bytes = {.iov_base = data, .iov_len = size};
    // With no padding after the first descriptor, the kernel closes any others.
    struct msghdr message = {.msg_iov = &bytes,
                             .msg_iovlen = 1,
                             .msg_control = control.room,
                             .msg_controllen = CMSG_LEN(sizeof *fd)};
    ssize_t got = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    *fd = -1;
    if (control.header.cmsg_level == SOL_SOCKET && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(fd, control.room + CMSG_LEN(0), sizeof *fd);
    return got;
}
