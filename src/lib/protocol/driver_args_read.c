#include "lib/base/descriptor.h"
#include "lib/base/name.h"
#include "lib/base/text.h"
#include "lib/protocol/driver_args.h"

// In the order of driver_args_write.
enum {
    ROLE = 1,
    ACTION,
    HARNESS,
    REPORT_FD,
    SECRETS_FD,
    CHANNEL_FD,
    START_FD,
    RUN_ID,
    UPSTREAM,
    NETWORK,
    ISOLATION,
    SYSCALL_COUNT,
    FIRST_SYSCALL,
};

static bool read_descriptor(const char *word, int *fd) {
    *fd = descriptor_parse(word);
    return *fd >= 0 || text_is(word, "-1");
}

static bool read_isolation(char **argv, struct isolation *isolation) {
    id_t bits;
    if (!name_to_id(argv[ISOLATION], &bits))
        return false;
    *isolation = (struct isolation){
        .network = network_by_name(argv[NETWORK]),
        .network_is_asked = bits & ISOLATION_ASKED,
        .hides_processes = bits & ISOLATION_PROCESSES,
        .has_own_tmp = bits & ISOLATION_TMP,
    };
    return isolation->network != NETWORK_UNKNOWN;
}

static char **read_syscalls(int argc, char **argv, struct driver_args *args) {
    id_t count = 0;
    args->replaces_syscalls = !text_is(argv[SYSCALL_COUNT], "-1");
    if (args->replaces_syscalls && !name_to_id(argv[SYSCALL_COUNT], &count))
        return NULL;
    if (count > (id_t)(argc - FIRST_SYSCALL))
        return NULL;
    for (id_t i = 0; i < count; i++)
        list_add(&args->deny_syscalls, argv[FIRST_SYSCALL + i]);
    return argv + FIRST_SYSCALL + count;
}

char **driver_args_read(int argc, char **argv, struct driver_args *args) {
    *args = (struct driver_args){.report_fd = -1};
    if (argc < FIRST_SYSCALL || !read_descriptor(argv[REPORT_FD], &args->report_fd))
        return NULL;
    if (!read_descriptor(argv[SECRETS_FD], &args->secrets_fd))
        return NULL;
    if (!read_descriptor(argv[CHANNEL_FD], &args->channel_fd))
        return NULL;
    if (!read_descriptor(argv[START_FD], &args->start_fd))
        return NULL;
    args->is_member = text_is(argv[ROLE], "member");
    if (!args->is_member && !text_is(argv[ROLE], "owner"))
        return NULL;
    if (!name_is_harness(argv[HARNESS]))
        return NULL;
    if (!read_isolation(argv, &args->isolation))
        return NULL;
    args->action = argv[ACTION];
    args->harness = argv[HARNESS];
    args->run_id = *argv[RUN_ID] ? argv[RUN_ID] : NULL;
    args->upstream = *argv[UPSTREAM] ? argv[UPSTREAM] : NULL;
    return read_syscalls(argc, argv, args);
}
