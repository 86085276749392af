#include "admin/store/npm.h"

#include "admin/store/executable.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <jansson.h>
#include <sys/utsname.h>

enum {
    MAX_MANIFEST = 1024 * 1024,
    MAX_LEVELS = 8, // from a file up to its package's folder
};

struct package {
    int folder;
    uid_t owner;
    char *name;
};

// The search never leaves the folders of whoever owns the given file. Otherwise any account could
// leave a package in /tmp, and have it installed in place of the admin's file there.
static bool is_controlled_by(int folder, uid_t owner) {
    struct stat status;
    if (fstat(folder, &status) != 0)
        return false;
    if (status.st_uid != owner || (status.st_mode & S_IWOTH))
        return false;
    // Under a umask of 002 the group may write in each of npm's folders, and could as well replace
    // the given file. The sticky bit says that the group is not trusted that far.
    bool shared = (status.st_mode & S_IWGRP) && (status.st_mode & S_ISVTX);
    return !shared;
}

// The name in the folder's package.json, or NULL.
static char *read_package_name(int folder) {
    AUTO_SOURCE struct source file = NO_SOURCE;
    struct error unused;
    if (!source_open_at(folder, "package.json", &file, &unused))
        return NULL;
    AUTO_FREE char *text = file_read_fd(file.fd, MAX_MANIFEST, NULL);
    json_auto_t *manifest = json_loads(text, 0, NULL);
    const char *name = json_string_value(json_object_get(manifest, "name"));
    return name ? text_copy(name) : NULL;
}

// The nearest package that holds `given`, or is it. The caller releases it, found or not.
static bool find_package(const struct source *given, struct package *package) {
    int start = S_ISDIR(given->status.st_mode) ? given->fd : given->folder;
    package->owner = given->status.st_uid;
    package->folder = fcntl(start, F_DUPFD_CLOEXEC, 0);
    for (int level = 0; level < MAX_LEVELS; level++) {
        if (!is_controlled_by(package->folder, package->owner))
            return false;
        package->name = read_package_name(package->folder);
        if (package->name)
            return true;
        AUTO_CLOSE int below = package->folder;
        package->folder = openat(below, "..", O_PATH | O_CLOEXEC);
    }
    return false;
}

// What follows the package's name in a path below node_modules, or NULL if it is in another.
static const char *path_inside(const char *package, const char *path) {
    if (!text_starts(path, package))
        return NULL;
    const char *rest = path + strlen(package);
    return *rest == '/' || !*rest ? rest : NULL;
}

static bool is_in_profile(const struct profile *profile, const char *package) {
    for (size_t i = 1; i < profile->npm_programs.count; i += 2)
        if (path_inside(package, profile->npm_programs.items[i]))
            return true;
    return profile->npm_package && text_is(profile->npm_package, package);
}

static bool open_in_modules(const struct package *package, const char *modules, const char *path,
                            struct source *program) {
    struct error unused;
    AUTO_CLOSE int folder = openat(package->folder, modules, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (!is_controlled_by(folder, package->owner))
        return false;
    return source_open_at(folder, path, program, &unused);
}

// A global install puts a package's dependencies below it, and a project's puts them beside it.
static bool open_program(const struct package *package, const char *path, struct source *program) {
    const char *inside = path_inside(package->name, path);
    const char *beside = *package->name == '@' ? "../.." : "..";
    struct error unused;
    if (inside)
        return source_open_at(package->folder, inside, program, &unused);
    if (open_in_modules(package, "node_modules", path, program))
        return true;
    return open_in_modules(package, beside, path, program);
}

static bool open_for_this_host(const struct profile *profile, const struct package *package,
                               struct source *program, struct error *error) {
    struct utsname host = {0};
    const char *missing = NULL;
    uname(&host);
    for (size_t i = 0; i + 1 < profile->npm_programs.count; i += 2) {
        const char *machine = profile->npm_programs.items[i];
        const char *path = profile->npm_programs.items[i + 1];
        if (strcasecmp(machine, host.machine) != 0 && strcasecmp(machine, "any") != 0)
            continue;
        if (open_program(package, path, program)) {
            free(program->path);
            program->path = text_copy(path);
            return true;
        }
        missing = path;
    }
    if (!missing)
        return error_set(error, ERROR_USAGE,
                         "%s has no npm_program for %s; add one, or name the program itself",
                         profile->file, host.machine);
    return error_set(error, ERROR_USAGE,
                     "the package %s came without its program for %s, %s; run npm install again on "
                     "this host, without --omit=optional",
                     package->name, host.machine, missing);
}

enum npm_answer npm_find_program(const struct profile *profile, const struct source *given,
                                 struct source *program, struct error *error) {
    struct package package = {0};
    enum npm_answer answer = NPM_AS_GIVEN;
    if (profile->npm_programs.count == 0)
        return NPM_AS_GIVEN;
    // The admin or an install script has picked this build, perhaps to suit the processor.
    if (!profile->npm_entry && executable_inspect(given->fd).kind == EXECUTABLE_BINARY)
        return NPM_AS_GIVEN;
    if (find_package(given, &package) && is_in_profile(profile, package.name))
        answer = open_for_this_host(profile, &package, program, error) ? NPM_FOUND : NPM_FAILED;
    cleanup_fd(&package.folder);
    free(package.name);
    return answer;
}
