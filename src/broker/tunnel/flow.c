#include "broker/tunnel/flow.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    PIPE_SIZE = 1024 * 1024,
    STEPS_IN_TURN = 8, // so that one tunnel cannot keep the loop from the rest
};

// The kernel limits the pipes' size for each account, so an idle flow has none.
static int spare[2] = {-1, -1};

static bool take_pipe(struct flow *flow) {
    if (spare[0] < 0) {
        if (pipe2(spare, O_CLOEXEC | O_NONBLOCK) != 0)
            return false;
        fcntl(spare[0], F_SETPIPE_SZ, PIPE_SIZE); // or it is only slower
    }
    memcpy(flow->pipe, spare, sizeof spare);
    spare[0] = spare[1] = -1;
    return true;
}

static void close_pipe(const struct flow *flow) {
    close(flow->pipe[0]);
    close(flow->pipe[1]);
}

static void give_pipe_back(const struct flow *flow) {
    if (spare[0] < 0)
        memcpy(spare, flow->pipe, sizeof spare);
    else
        close_pipe(flow);
}

// splice stops at TCP's urgent mark for good, and recv steps over it.
static ssize_t fill_pipe(const struct flow *flow) {
    char byte;
    ssize_t size = splice(flow->from, NULL, flow->pipe[1], NULL, PIPE_SIZE, SPLICE_F_NONBLOCK);
    if (size > 0 || (size < 0 && errno != EAGAIN))
        return size;
    size = recv(flow->from, &byte, sizeof byte, MSG_DONTWAIT);
    return size > 0 ? write(flow->pipe[1], &byte, sizeof byte) : size;
}

static bool take_input(struct flow *flow) {
    if (!take_pipe(flow))
        return false;
    ssize_t size = fill_pipe(flow);
    if (size > 0) {
        flow->pending = (size_t)size;
        return true;
    }
    bool has_failed = size < 0 && errno != EAGAIN;
    give_pipe_back(flow);
    flow->has_ended = size == 0;
    if (flow->has_ended)
        shutdown(flow->to, SHUT_WR);
    return !has_failed;
}

static bool give_output(struct flow *flow) {
    ssize_t size = splice(flow->pipe[0], NULL, flow->to, NULL, flow->pending, SPLICE_F_NONBLOCK);
    if (size < 0)
        return errno == EAGAIN;
    flow->pending -= (size_t)size;
    flow->moved += size;
    if (flow->pending == 0)
        give_pipe_back(flow);
    return true;
}

bool flow_advance(struct flow *flow) {
    for (int i = 0; i < STEPS_IN_TURN; i++) {
        if (flow_wants_input(flow) && !take_input(flow))
            return false;
        if (flow->pending == 0)
            break;
        if (!give_output(flow))
            return false;
        if (flow->pending > 0)
            break;
    }
    return true;
}

void flow_abandon(struct flow *flow) {
    if (flow->pending > 0)
        close_pipe(flow);
    flow->pending = 0;
    flow->has_ended = true;
}
