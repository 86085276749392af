#include "admin/store/draft.h"

#include "admin/store/digest.h"
#include "admin/store/executable.h"
#include "admin/store/npm.h"
#include "admin/store/unpack.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/store/copy.h"

static bool is_compressed(const char *path) {
    const char *suffix = strrchr(path, '.');
    return suffix && text_is(suffix, ".br");
}

static bool copy_one_file(const struct source *source, struct error *error) {
    if (S_ISDIR(source->status.st_mode))
        return error_set(error, ERROR_USAGE, "%s is a folder; name its program with --entry",
                         source->path);
    if (!S_ISREG(source->status.st_mode) || source->status.st_size == 0)
        return error_set(error, ERROR_USAGE, "%s is empty or not a file; name the program",
                         source->path);
    source_use_rights(true);
    if (is_compressed(source->path))
        return unpack_brotli(source, DRAFT, error);
    return copy_file(source->fd, DRAFT, 0755, error);
}

static bool copy_source(const struct source *source, const char *entry, struct draft *draft,
                        struct error *error) {
    draft->origin = text_copy(source->path);
    if (!entry)
        return copy_one_file(source, error);
    if (text_starts(entry, "./"))
        entry += strlen("./");
    if (!store_is_entry(entry))
        return error_set(error, ERROR_USAGE,
                         "the entry cannot be '%.200s'; give a path inside the tree, such as "
                         "bin/tool",
                         entry);
    if (!S_ISDIR(source->status.st_mode))
        return error_set(error, ERROR_USAGE, "%s is not a folder; leave out --entry", source->path);
    draft->version.entry = text_copy(entry);
    return copy_tree(source->fd, ".", DRAFT, source_use_rights, error);
}

static bool find_and_copy(const char *path, const char *entry, const struct profile *profile,
                          struct draft *draft, struct error *error) {
    AUTO_SOURCE struct source given = NO_SOURCE;
    AUTO_SOURCE struct source real = NO_SOURCE;
    if (!source_open(path, &given, error))
        return false;
    enum npm_answer answer = entry ? NPM_AS_GIVEN : npm_find_program(profile, &given, &real, error);
    if (answer == NPM_FAILED)
        return false;
    if (answer == NPM_FOUND)
        return copy_source(&real, profile->npm_entry, draft, error);
    return copy_source(&given, entry, draft, error);
}

static char *program_of(const struct draft *draft) {
    const char *entry = draft->version.entry;
    return entry ? text_format(DRAFT "/%s", entry) : text_copy(DRAFT);
}

static bool measure_program(struct draft *draft, struct error *error) {
    const char *entry = draft->version.entry;
    AUTO_FREE char *program = program_of(draft);
    struct stat status;
    if (stat(program, &status) != 0 || !S_ISREG(status.st_mode))
        return error_set(error, ERROR_USAGE,
                         "%s has no file %s; download it again, or correct --entry", draft->origin,
                         entry);
    if (!(status.st_mode & S_IXUSR))
        return error_set(error, ERROR_USAGE, "%s in %s is not executable; chmod +x it", entry,
                         draft->origin);
    if (executable_inspect_path(program).kind == EXECUTABLE_NOT)
        return error_set(
            error, ERROR_USAGE,
            "%s is neither a program nor a script with #!; unpack it, or name the real one",
            entry ? entry : draft->origin);
    draft->version.size = status.st_size;
    return true;
}

bool draft_make(const char *path, const char *entry, const struct profile *profile,
                struct draft *draft, struct error *error) {
    bool copied = find_and_copy(path, entry, profile, draft, error);
    source_use_rights(true);
    if (!copied)
        return false;
    if (!measure_program(draft, error))
        return false;
    return digest_of(DRAFT, draft->version.digest, error);
}

bool draft_check_usable(const struct draft *draft, const struct profile *profile,
                        struct error *error) {
    AUTO_FREE char *program = program_of(draft);
    struct executable executable = executable_inspect_path(program);
    const char *machine = executable_foreign_machine(&executable);
    if (machine)
        return error_set(error, ERROR_USAGE,
                         "%s is built for %s, which this host is not; get the build for this "
                         "host, or give --force",
                         draft->origin, machine);
    // A script alone may be the admin's wrapper around a whole tree elsewhere.
    if (!draft->version.entry && executable.kind == EXECUTABLE_SCRIPT)
        return true;
    for (size_t i = 0; i < profile->required_files.count; i++) {
        const char *name = profile->required_files.items[i];
        AUTO_FREE char *path = text_format(DRAFT "/%s", name);
        if (access(path, F_OK) != 0)
            return error_set(error, ERROR_USAGE,
                             "%s comes without %s, which the profile requires; install from the "
                             "whole package, or give --force",
                             draft->origin, name);
    }
    return true;
}

void draft_clear(struct draft *draft) {
    free(draft->origin);
    free(draft->version.entry);
    *draft = (struct draft){0};
}
