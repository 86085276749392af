#include "driver/home/binary.h"

#include "driver/home/stamp.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/protocol/report.h"
#include "lib/store/copy.h"
#include "lib/store/in_use.h"
#include "lib/store/tree.h"

#include <fcntl.h>

#define DRAFT ".draft" // in `own`, like the two below
#define FILE_STAMP "file.stamp"
#define TREE_STAMP "%s.stamp"

// Where the wanted version is in the store and, if it is copied, in the home.
struct spots {
    char *object, *copy, *stamp;
    char *link; // the target that the binary must have; NULL where it is the copy itself
};

#define AUTO_SPOTS __attribute__((cleanup(spots_clear)))

static void spots_clear(struct spots *spots) {
    free(spots->object);
    free(spots->copy);
    free(spots->stamp);
    free(spots->link);
}

static struct spots spots_of(const struct binary *binary) {
    const struct places *places = binary->places;
    const struct version *version = binary->versions->items;
    struct spots spots = {.object = store_object(version)};
    if (!binary->copy) {
        spots.link = store_program(version);
    } else if (version->entry) {
        spots.copy = text_format("%s/%s", places->own, version->digest);
        spots.stamp = text_format(TREE_STAMP, spots.copy);
        spots.link = text_format(".%s/%s/%s", places->harness, version->digest, version->entry);
    } else {
        spots.copy = text_copy(places->binary);
        spots.stamp = text_format("%s/" FILE_STAMP, places->own);
    }
    return spots;
}

char *binary_program(const struct binary *binary) {
    const char *entry = binary->versions->items->entry;
    if (!entry)
        return text_copy(binary->places->binary);
    AUTO_SPOTS struct spots spots = spots_of(binary);
    return text_format("%s/%s", binary->copy ? spots.copy : spots.object, entry);
}

static bool links_to(const char *path, const char *wanted) {
    AUTO_FREE char *target = file_link_target(AT_FDCWD, path);
    return target && text_is(target, wanted);
}

// Whether usher made what stands at the binary's path, for any version, and it is unchanged.
static bool is_ours(const struct binary *binary) {
    const struct places *places = binary->places;
    AUTO_FREE char *target = file_link_target(AT_FDCWD, places->binary);
    AUTO_FREE char *copies = text_format(".%s/", places->harness);
    AUTO_FREE char *stamp = text_format("%s/" FILE_STAMP, places->own);
    if (target)
        return text_starts(target, STORE_OBJECTS "/") || text_starts(target, copies);
    if (stamp_holds(stamp, places->binary, NULL))
        return true;
    for (size_t i = 0; i < binary->versions->count; i++) {
        const struct version *version = &binary->versions->items[i];
        AUTO_FREE char *object = store_object(version);
        if (!version->entry && copy_compare(object, places->binary) == COPY_IS_SAME)
            return true;
    }
    return false;
}

static enum fault name_fault(const struct binary *binary, const struct spots *spots) {
    const char *path = binary->places->binary;
    struct stat status;
    if (!file_exists(path))
        return FAULT_MISSING;
    if (stat(path, &status) != 0)
        return errno == ELOOP ? FAULT_LOOPING : FAULT_DANGLING;
    if (spots->link ? links_to(path, spots->link)
                    : stamp_holds(spots->stamp, path, binary->versions->items->digest))
        return FAULT_CHANGED;
    if (is_ours(binary))
        return FAULT_STALE;
    return !spots->link && stamp_exists(spots->stamp) ? FAULT_CHANGED : FAULT_FOREIGN_BINARY;
}

static bool is_right(const struct binary *binary, const struct spots *spots, bool deep) {
    if (spots->link && !links_to(binary->places->binary, spots->link))
        return false;
    if (!spots->copy)
        return true;
    if (deep)
        return copy_compare(spots->object, spots->copy) == COPY_IS_SAME;
    return stamp_holds(spots->stamp, spots->copy, binary->versions->items->digest);
}

enum fault binary_check(const struct binary *binary, bool deep) {
    AUTO_SPOTS struct spots spots = spots_of(binary);
    if (is_right(binary, &spots, deep))
        return FAULT_NONE;
    // A launch only repairs, and does not pay for the fault's name.
    return deep ? name_fault(binary, &spots) : FAULT_STALE;
}

static bool make_draft(const char *object, const char *link, const char *draft,
                       struct error *error) {
    if (!tree_remove(draft, error))
        return false;
    if (!link)
        return copy_tree(AT_FDCWD, object, draft, NULL, error);
    if (symlink(link, draft) != 0)
        return places_cannot_write(draft, error);
    return true;
}

static bool is_in_the_way(const struct binary *binary, const char *path) {
    if (!file_exists(path))
        return false;
    return !text_is(path, binary->places->binary) || !is_ours(binary);
}

static bool publish(const struct binary *binary, const char *draft, const char *path,
                    struct error *error) {
    if (is_in_the_way(binary, path) && !places_move_aside(path, binary->places->binary, error))
        return false;
    if (rename(draft, path) != 0)
        return places_cannot_write(path, error);
    return true;
}

static void discard(const char *draft) {
    int cause = errno;
    struct error error;
    if (!tree_remove(draft, &error))
        report_notice(error.message);
    errno = cause;
}

// Made under another name and then renamed, so that every launch meets a whole one.
static bool put(const struct binary *binary, const char *object, const char *link, const char *path,
                struct error *error) {
    AUTO_FREE char *draft = text_format("%s/" DRAFT, binary->places->own);
    if (make_draft(object, link, draft, error) && publish(binary, draft, path, error))
        return true;
    error->code = ERROR_PROVISION_FAILED;
    discard(draft);
    return false;
}

// Some programs write beside themselves, as Python does with __pycache__, and a launch does not
// copy the tree again for that. The stamp is marked, so that such a tree is never taken for usher's
// alone.
static bool repair_copy(const struct binary *binary, const struct spots *spots, bool deep,
                        struct error *error) {
    enum likeness likeness = copy_compare(spots->object, spots->copy);
    bool keeps_more = likeness == COPY_HAS_MORE && !deep;
    AUTO_FREE char *digest =
        text_format("%s%s", binary->versions->items->digest, keeps_more ? STAMP_HAS_MORE : "");
    bool stamp_is_foreign = file_exists(spots->stamp) && !stamp_exists(spots->stamp);
    if (stamp_is_foreign && !places_move_aside(spots->stamp, binary->places->binary, error))
        return false;
    bool needs_copying = likeness != COPY_IS_SAME && !keeps_more;
    if (needs_copying && !put(binary, spots->object, NULL, spots->copy, error))
        return false;
    return stamp_write(spots->stamp, spots->copy, digest, error);
}

bool binary_repair(const struct binary *binary, bool deep, struct error *error) {
    AUTO_SPOTS struct spots spots = spots_of(binary);
    const char *path = binary->places->binary;
    if (spots.copy && !repair_copy(binary, &spots, deep, error))
        return false;
    if (!spots.link || links_to(path, spots.link))
        return true;
    return put(binary, NULL, spots.link, path, error);
}

static bool is_in_store(const struct versions *versions, const char *digest) {
    for (size_t i = 0; i < versions->count; i++)
        if (text_is(versions->items[i].digest, digest))
            return true;
    return false;
}

// Through the draft's name, so that a kill leaves no half tree that would pass for the member's.
static bool delete_tree(const struct places *places, const char *tree, struct error *error) {
    AUTO_FREE char *draft = text_format("%s/" DRAFT, places->own);
    if (rename(tree, draft) != 0)
        return places_cannot_write(draft, error);
    return tree_remove(draft, error);
}

static bool remove_stamp(const char *stamp, struct error *error) {
    if (!stamp_exists(stamp))
        return true;
    return tree_remove(stamp, error);
}

static bool remove_tree_copy(const struct places *places, const char *digest, struct error *error) {
    AUTO_FREE char *copy = text_format("%s/%s", places->own, digest);
    AUTO_FREE char *stamp = text_format(TREE_STAMP, copy);
    bool is_untouched = stamp_holds(stamp, copy, digest) && !stamp_has_more(stamp);
    if (is_untouched && !delete_tree(places, copy, error))
        return false;
    if (!is_untouched && !places_move_aside(copy, places->binary, error))
        return false;
    return remove_stamp(stamp, error);
}

// A process's title does not tell its version. That matters only when all versions go, since prune
// has already kept each one that such a process may have.
static bool must_stay(const struct places *places, const char *digest, bool all_go) {
    long user = in_use_by_own_account(digest, all_go ? places->harness : NULL);
    if (!user)
        return false;
    AUTO_FREE char *notice =
        text_format("%s/%s stays, since process %ld may be using it", places->own, digest, user);
    report_notice(notice);
    return true;
}

static bool remove_tree_copies(const struct places *places, const struct versions *kept,
                               struct error *error) {
    AUTO_LIST struct list names = {0};
    AUTO_FREE char *draft = text_format("%s/" DRAFT, places->own);
    if (!tree_remove(draft, error))
        return false;
    file_list(AT_FDCWD, places->own, &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (!store_is_digest(name) || is_in_store(kept, name))
            continue;
        if (must_stay(places, name, kept->count == 0))
            continue;
        if (!remove_tree_copy(places, name, error))
            return false;
    }
    return true;
}

bool binary_tidy(const struct binary *binary, struct error *error) {
    return remove_tree_copies(binary->places, binary->versions, error);
}

bool binary_remove(const struct binary *binary, struct error *error) {
    const struct places *places = binary->places;
    AUTO_FREE char *stamp = text_format("%s/" FILE_STAMP, places->own);
    if (is_ours(binary) && !tree_remove(places->binary, error))
        return false;
    if (!remove_stamp(stamp, error))
        return false;
    return remove_tree_copies(places, &(struct versions){0}, error);
}
