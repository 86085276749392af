#include "lib/base/paths.h"
#include "lib/protocol/driver_args.h"

static void write_isolation(const struct isolation *isolation, struct list *argv) {
    int bits = isolation->network_is_asked ? ISOLATION_ASKED : 0;
    bits |= isolation->hides_processes ? ISOLATION_PROCESSES : 0;
    bits |= isolation->has_own_tmp ? ISOLATION_TMP : 0;
    list_add(argv, network_name(isolation->network));
    list_add_number(argv, bits);
}

void driver_args_write(const struct driver_args *args, struct list *argv) {
    list_add(argv, PATH_DRIVER);
    list_add(argv, args->is_member ? "member" : "owner");
    list_add(argv, args->action);
    list_add(argv, args->harness);
    list_add_number(argv, args->report_fd);
    list_add_number(argv, args->secrets_fd);
    list_add_number(argv, args->channel_fd);
    list_add_number(argv, args->start_fd);
    list_add(argv, args->run_id ? args->run_id : "");
    list_add(argv, args->upstream ? args->upstream : "");
    write_isolation(&args->isolation, argv);
    list_add_number(argv, args->replaces_syscalls ? (long long)args->deny_syscalls.count : -1);
    list_add_all(argv, args->deny_syscalls.items);
}
