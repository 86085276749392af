#include "admin/admin.h"
#include "admin/commands.h"
#include "admin/store/store_write.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/protocol/report.h"
#include "lib/store/in_use.h"
#include "lib/store/tree.h"

#include <fcntl.h>

static const char help[] =
    "Usage: usher prune\n"
    "As root, delete every version from the store but the current ones, the previous ones and\n"
    "those that are still running.\n"
    "\n"
    "  -h, --help  show this\n"
    "\n"
    "Example:\n"
    "  usher install claude ./claude && usher prune\n";

enum {
    ALWAYS_KEPT = 2
};

static void drop_version(struct versions *versions, size_t index) {
    struct version *version = &versions->items[index];
    free(version->entry);
    versions->count--;
    memmove(version, version + 1, (versions->count - index) * sizeof *version);
}

// Drops the versions that nobody needs from the record, and adds the objects of the rest to `kept`.
static bool prune_record(const char *harness, struct list *kept, struct error *error) {
    AUTO_VERSIONS struct versions versions = {0};
    if (!store_read(harness, &versions, error))
        return false;
    size_t before = versions.count;
    for (size_t i = before; i-- > ALWAYS_KEPT;) {
        const struct version *version = &versions.items[i];
        long pid = 0;
        if (!in_use(harness, version, &pid, error))
            return false;
        if (pid)
            admin_say("kept %s of %s: process %ld may be using it", version->digest, harness, pid);
        else
            drop_version(&versions, i);
    }
    for (size_t i = 0; i < versions.count; i++)
        list_take(kept, store_object(&versions.items[i]));
    if (versions.count == before)
        return true;
    return store_write(harness, &versions, error);
}

// Records first, so that none ever names an object that is gone.
static bool prune(struct error *error) {
    AUTO_LIST struct list harnesses = {0};
    AUTO_LIST struct list kept = {0};
    AUTO_LIST struct list objects = {0};
    if (!store_open("usher prune", error))
        return false;
    if (!store_list(&harnesses, error))
        return false;
    for (size_t i = 0; i < harnesses.count; i++)
        if (!prune_record(harnesses.items[i], &kept, error))
            return false;
    if (!file_list(AT_FDCWD, STORE_OBJECTS, &objects))
        return store_cannot_write(STORE_OBJECTS, error);
    size_t deleted = 0;
    for (size_t i = 0; i < objects.count; i++) {
        AUTO_FREE char *object = text_format(STORE_OBJECTS "/%s", objects.items[i]);
        if (list_has(&kept, object))
            continue;
        if (!tree_remove(object, error))
            return false;
        admin_say("deleted %s", object);
        deleted++;
    }
    admin_say("%zu deleted, %zu kept", deleted, objects.count - deleted);
    return true;
}

int command_prune(int argc, char **argv) {
    static const struct option names[] = {{"help", no_argument, NULL, 'h'}, {0}};
    static const struct admin_syntax syntax = {"usher prune", help, "h", names, 0, 0, NULL};
    AUTO_LIST struct list operands = {0};
    struct error error;
    admin_parse(argc, argv, &syntax, NULL, &operands);
    if (!prune(&error))
        report_failure(&error);
    return EXIT_SUCCESS;
}
