// usher connect: a guarded launch of the driver, which relays the bytes itself.
#include "lib/protocol/port.h"
#include "usher/commands.h"
#include "usher/operation.h"

static const char help[] =
    "Usage: usher connect -u MEMBER [OPTION...] PORT\n"
    "Join stdin and stdout to PORT on the member's own localhost, such as their dev server's.\n"
    "\n"
    "  -u, --user MEMBER    whose localhost; the policy must allow it\n" OPERATION_HELP "\n"
    "Exit status: 0 done; 1 the connection broke; 124 timed out; 125 usher refused or failed.\n"
    "\n"
    "Example:\n"
    "  printf 'GET / HTTP/1.0\\r\\n\\r\\n' | usher connect -u alice 3000\n";

static bool make_request(const struct operation_words *words, struct list *request,
                         struct error *error) {
    uint16_t port;
    list_add_all(request, words->operands.items);
    return port_read(request->items, &port, error);
}

int command_connect(int argc, char **argv) {
    static const struct option names[] = {OPERATION_OPTIONS, {0}};
    static const struct operation connect = {"connect", help,         "u:h",
                                             names,     make_request, .needs_member = true};
    return operation_run(&connect, argc, argv);
}
