#include "admin/admin.h"
#include "admin/commands.h"
#include "admin/store/digest.h"
#include "admin/store/source.h"
#include "admin/store/store_write.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/profile/profile.h"
#include "lib/protocol/report.h"
#include "lib/store/tree.h"

#include <ctype.h>
#include <elf.h>
#include <fcntl.h>
#include <time.h>

#define DRAFT STORE_DRAFTS "/object"

static const char help[] =
    "Usage: usher install HARNESS PATH [--entry FILE] [--sha256 HEX]\n"
    "As root, copy a harness into the store and make it the version that every launch gets.\n"
    "\n"
    "      --entry FILE  PATH is a tree, and FILE is the program inside it\n"
    "      --sha256 HEX  refuse it unless the stored copy has this digest\n"
    "  -h, --help        show this\n"
    "\n"
    "Example:\n"
    "  usher install gemini node_modules/@google/gemini-cli --entry bundle/gemini.js\n";

enum {
    OPTION_ENTRY = 256,
    OPTION_SHA256,
};

struct install {
    const char *harness, *path;
    char *entry, *sha256;
};

static void take_option(void *context, int option) {
    struct install *install = context;
    if (option == OPTION_ENTRY) {
        install->entry = optarg + (text_starts(optarg, "./") ? 2 : 0);
        return;
    }
    for (char *at = install->sha256 = optarg; *at; at++)
        *at = (char)tolower((unsigned char)*at);
}

static bool check_options(const struct install *install, struct error *error) {
    if (install->sha256 && !store_is_digest(install->sha256))
        return error_set(error, ERROR_USAGE, "--sha256 is not a digest; give its 64 hex digits");
    if (install->entry && !store_is_entry(install->entry))
        return error_set(error, ERROR_USAGE,
                         "--entry cannot be '%.200s'; give a path inside the tree, such as bin/%s",
                         install->entry, install->harness);
    return true;
}

// An archive or an error page would become every member's harness at once.
static bool is_program(const char *path) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char start[SELFMAG + 1] = "";
    return read(fd, start, SELFMAG) > 0 && (text_starts(start, "#!") || text_is(start, ELFMAG));
}

static bool measure_program(const struct install *install, struct version *version,
                            struct error *error) {
    AUTO_FREE char *program =
        install->entry ? text_format(DRAFT "/%s", install->entry) : text_copy(DRAFT);
    struct stat status;
    if (stat(program, &status) != 0 || !S_ISREG(status.st_mode))
        return error_set(error, ERROR_USAGE, "%s has no file %s; correct --entry", install->path,
                         install->entry);
    if (!(status.st_mode & S_IXUSR))
        return error_set(error, ERROR_USAGE, "%s in %s is not executable; chmod +x it",
                         install->entry, install->path);
    if (!is_program(program))
        return error_set(
            error, ERROR_USAGE,
            "%s is neither a program nor a script with #!; unpack it, or name the real one",
            install->entry ? install->entry : install->path);
    version->size = status.st_size;
    return true;
}

// An entry that is there already stays, since it may be running, unless it is damaged.
static bool keep_draft(const struct version *version, struct error *error) {
    AUTO_FREE char *object = store_object(version);
    return digest_check(version, error) ||
           renameat2(AT_FDCWD, DRAFT, AT_FDCWD, object, RENAME_EXCHANGE) == 0 ||
           (tree_remove(object, error) &&
            (rename(DRAFT, object) == 0 || store_cannot_write(object, error)));
}

static bool add_object(const struct install *install, struct version *version,
                       struct error *error) {
    if (!source_copy(install->path, install->entry, DRAFT, error) ||
        !measure_program(install, version, error) || !digest_of(DRAFT, version->digest, error))
        return false;
    if (install->sha256 && !text_is(install->sha256, version->digest))
        return error_set(error, ERROR_USAGE,
                         "%s has the digest %s, not the one given; check the download",
                         install->path, version->digest);
    return keep_draft(version, error);
}

static size_t find_or_add(struct versions *versions, const struct version *version) {
    AUTO_FREE char *program = store_program(version);
    for (size_t i = 0; i < versions->count; i++) {
        AUTO_FREE char *other = store_program(&versions->items[i]);
        if (text_is(program, other))
            return i;
    }
    versions->items =
        allocated(reallocarray(versions->items, versions->count + 1, sizeof *version));
    versions->items[versions->count] = *version;
    versions->items[versions->count].entry = version->entry ? text_copy(version->entry) : NULL;
    return versions->count++;
}

static void warn_if_unused(const char *harness) {
    struct profile profile = {0};
    struct error error;
    if (!profile_load(harness, &profile, &error))
        report_notice(error.message);
    else if (profile.top.program)
        report_notice("the profile's program runs instead of this; remove that key to use it");
    profile_clear(&profile);
}

static bool install_harness(const struct install *install, struct error *error) {
    AUTO_VERSIONS struct versions versions = {0};
    struct version version = {.entry = install->entry, .installed = time(NULL)};
    struct error untidy;
    if (!check_options(install, error) || !store_open("usher install", error) ||
        !store_read(install->harness, &versions, error))
        return false;
    bool added = add_object(install, &version, error);
    if (!tree_remove(DRAFT, &untidy))
        report_notice(untidy.message);
    if (!added)
        return false;
    store_promote(&versions, find_or_add(&versions, &version));
    if (!store_write(install->harness, &versions, error))
        return false;
    admin_say("%s is now %s", install->harness, version.digest);
    warn_if_unused(install->harness);
    return true;
}

int command_install(int argc, char **argv) {
    static const struct option names[] = {{"entry", required_argument, NULL, OPTION_ENTRY},
                                          {"sha256", required_argument, NULL, OPTION_SHA256},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    static const struct admin_syntax syntax = {"usher install", help, "h", names, 2, 2,
                                               take_option};
    AUTO_LIST struct list operands = {0};
    struct install install = {0};
    struct error error;
    admin_parse(argc, argv, &syntax, &install, &operands);
    install.harness = operands.items[0];
    install.path = operands.items[1];
    admin_check_harness(install.harness);
    if (!install_harness(&install, &error))
        report_failure(&error);
    return EXIT_SUCCESS;
}
