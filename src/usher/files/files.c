// usher files: a guarded launch of the driver, which does the operation itself.
#include "lib/protocol/files_request.h"
#include "usher/commands.h"
#include "usher/operation.h"

static const char help[] =
    "Usage: usher files [-u MEMBER] [OPTION...] OPERATION [PATH...]\n"
    "Work on files as MEMBER, or as yourself. A relative path starts at the member's home.\n"
    "\n"
    "  list [FOLDER]    show what is in a folder\n"
    "  stat PATH        show one entry\n"
    "  read FILE        copy a file to stdout\n"
    "  write FILE       make or replace a file from stdin, in one step\n"
    "  mkdir FOLDER     make a folder\n"
    "  rename FROM TO   give a file or a folder another name\n"
    "  remove PATH      remove a file, a link or an empty folder\n"
    "  watch [FOLDER]   show changes as they happen\n"
    "\n"
    "  -u, --user MEMBER    the account to work as; the policy must allow it\n"
    "      --root DIR       start paths at DIR, and let no path or link lead out of it\n"
    "  -C, --cwd DIR        start paths, and a relative --root, at DIR\n"
    "      --escaped        in paths, \\xNN is one byte, as list shows it\n"
    "      --json           list, stat, watch: print lines of JSON\n"
    "      --depth N        list, watch: go N folders deep (1)\n"
    "      --follow         stat: show what a link leads to\n"
    "      --start N        read: skip N bytes\n"
    "      --length N       read: stop after N bytes\n"
    "      --end-mark TEXT  write: the input ends in TEXT; without it, change nothing\n"
    "      --no-overwrite   write, rename: fail if the name is taken\n"
    "      --recursive      mkdir: make the folders above too; remove: all that is in it too\n"
    // clang-format off
    OPERATION_HELP
    // clang-format on
    "\n"
    "Exit status: 0 done; 1 the operation failed; 124 timed out; 125 usher refused or failed.\n"
    "\n"
    "Example:\n"
    "  usher files -u alice --root site write index.html < index.html\n";

// Those for the driver are in files_request.h.
static const struct option names[] = {
    OPERATION_OPTIONS,
    {"cwd", required_argument, NULL, 'C'},
    {"root", required_argument, NULL, FOR_DRIVER},
    {"escaped", no_argument, NULL, FOR_DRIVER + 1},
    {"json", no_argument, NULL, FOR_DRIVER + 2},
    {"depth", required_argument, NULL, FOR_DRIVER + 3},
    {"follow", no_argument, NULL, FOR_DRIVER + 4},
    {"start", required_argument, NULL, FOR_DRIVER + 5},
    {"length", required_argument, NULL, FOR_DRIVER + 6},
    {"end-mark", required_argument, NULL, FOR_DRIVER + 7},
    {"no-overwrite", no_argument, NULL, FOR_DRIVER + 8},
    {"recursive", no_argument, NULL, FOR_DRIVER + 9},
    {0},
};

static bool make_request(const struct operation_words *words, struct list *request,
                         struct error *error) {
    AUTO_LIST struct list copy = {0}; // since reading changes them
    struct files_request unused;
    if (words->operands.count == 0)
        return error_set(error, ERROR_USAGE, "the operation is missing; see usher files --help");
    list_add(request, words->operands.items[0]);
    list_add_all(request, words->driver.items);
    list_add(request, "--");
    list_add_all(request, words->operands.items + 1);
    list_add_all(&copy, request->items);
    return files_request_read(copy.items, &unused, error);
}

int command_files(int argc, char **argv) {
    static const struct operation files = {.name = "files",
                                           .help = help,
                                           .letters = "u:C:h",
                                           .options = names,
                                           .make_request = make_request};
    return operation_run(&files, argc, argv);
}
