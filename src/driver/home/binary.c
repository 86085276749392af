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
    bool known = stamp_holds(stamp, places->binary, NULL);
    for (size_t i = 0; !known && i < binary->versions->count; i++) {
        AUTO_FREE char *object = store_object(&binary->versions->items[i]);
        known = !binary->versions->items[i].entry &&
                copy_compare(object, places->binary) == COPY_IS_SAME;
    }
    return known;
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

enum fault binary_check(const struct binary *binary, bool deep) {
    AUTO_SPOTS struct spots spots = spots_of(binary);
    bool right = !spots.link || links_to(binary->places->binary, spots.link);
    if (right && spots.copy)
        right = deep ? copy_compare(spots.object, spots.copy) == COPY_IS_SAME
                     : stamp_holds(spots.stamp, spots.copy, binary->versions->items->digest);
    // A launch only repairs, and does not pay for the fault's name.
    return right ? FAULT_NONE : deep ? name_fault(binary, &spots) : FAULT_STALE;
}

// Made under another name and then renamed, so that every launch meets a whole one.
static bool put(const struct binary *binary, const char *object, const char *link, const char *path,
                struct error *error) {
    const struct places *places = binary->places;
    AUTO_FREE char *draft = text_format("%s/" DRAFT, places->own);
    struct error second;
    bool is_binary = text_is(path, places->binary);
    if (tree_remove(draft, error) &&
        (link ? symlink(link, draft) == 0 || places_cannot_write(draft, error)
              : copy_tree(AT_FDCWD, object, draft, NULL, error)) &&
        (!file_exists(path) || (is_binary && is_ours(binary)) ||
         places_move_aside(path, places->binary, error)) &&
        (rename(draft, path) == 0 || places_cannot_write(path, error)))
        return true;
    error->code = ERROR_PROVISION_FAILED;
    if (!tree_remove(draft, &second))
        report_notice(second.message);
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
    if (file_exists(spots->stamp) && !stamp_exists(spots->stamp) &&
        !places_move_aside(spots->stamp, binary->places->binary, error))
        return false;
    return (likeness == COPY_IS_SAME || keeps_more ||
            put(binary, spots->object, NULL, spots->copy, error)) &&
           stamp_write(spots->stamp, spots->copy, digest, error);
}

bool binary_repair(const struct binary *binary, bool deep, struct error *error) {
    AUTO_SPOTS struct spots spots = spots_of(binary);
    const char *path = binary->places->binary;
    return (!spots.copy || repair_copy(binary, &spots, deep, error)) &&
           (!spots.link || links_to(path, spots.link) ||
            put(binary, NULL, spots.link, path, error));
}

static bool is_in_store(const struct versions *versions, const char *digest) {
    for (size_t i = 0; i < versions->count; i++)
        if (text_is(versions->items[i].digest, digest))
            return true;
    return false;
}

// Through the draft's name, so that a kill leaves no half tree that would pass for the member's.
static bool remove_tree_copy(const struct places *places, const char *digest, struct error *error) {
    AUTO_FREE char *copy = text_format("%s/%s", places->own, digest);
    AUTO_FREE char *stamp = text_format(TREE_STAMP, copy);
    AUTO_FREE char *draft = text_format("%s/" DRAFT, places->own);
    bool removed = stamp_holds(stamp, copy, digest) && !stamp_has_more(stamp)
                       ? (rename(copy, draft) == 0 || places_cannot_write(draft, error)) &&
                             tree_remove(draft, error)
                       : places_move_aside(copy, places->binary, error);
    return removed && (!stamp_exists(stamp) || tree_remove(stamp, error));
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
    bool removed = tree_remove(draft, error);
    file_list(AT_FDCWD, places->own, &names);
    for (size_t i = 0; removed && i < names.count; i++)
        if (store_is_digest(names.items[i]) && !is_in_store(kept, names.items[i]) &&
            !must_stay(places, names.items[i], kept->count == 0))
            removed = remove_tree_copy(places, names.items[i], error);
    return removed;
}

bool binary_tidy(const struct binary *binary, struct error *error) {
    return remove_tree_copies(binary->places, binary->versions, error);
}

bool binary_remove(const struct binary *binary, struct error *error) {
    const struct places *places = binary->places;
    AUTO_FREE char *stamp = text_format("%s/" FILE_STAMP, places->own);
    if (is_ours(binary) && !tree_remove(places->binary, error))
        return false;
    return (!stamp_exists(stamp) || tree_remove(stamp, error)) &&
           remove_tree_copies(places, &(struct versions){0}, error);
}
