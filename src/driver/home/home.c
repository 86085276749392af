#include "driver/home/home.h"

#include "driver/home/binary.h"
#include "driver/home/wrapper.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/protocol/report.h"

static bool read_store(struct home_target *target, struct error *error) {
    if (!store_read(target->harness, &target->versions, error))
        return false;
    if (target->versions.count > 0)
        return true;
    if (target->has_profile)
        return error_set(error, ERROR_NOT_INSTALLED,
                         "%s is not installed; as root, run usher install %s PATH", target->harness,
                         target->harness);
    return error_set(error, ERROR_NO_SUCH_HARNESS, "there is no harness '%s'; see usher list",
                     target->harness);
}

static bool find_current(struct home_target *target, struct error *error) {
    return read_store(target, error) && store_check_program(target->versions.items, error);
}

// Whoever can write a folder above the binary could swap it.
static bool check_folders(const struct places *places, const char *folder, struct error *error) {
    AUTO_FREE char *where = NULL;
    enum fault fault = places_check_folders(places, folder, &where);
    AUTO_FREE char *explanation = fault ? fault_explain(fault, where) : NULL;
    return !fault || error_set(error, ERROR_BAD_HOME, "%s", explanation);
}

bool home_locate(struct home_target *target, char **program, struct error *error) {
    if (!find_current(target, error))
        return false;
    if (!target->home) {
        *program = store_program(target->versions.items);
        return true;
    }
    AUTO_PLACES struct places places = places_of(target->harness, target->home);
    *program = binary_program(&(struct binary){&places, &target->versions, target->copy});
    return check_folders(&places, places.binaries, error);
}

// The store is read again under the lock, so that a slow launch never undoes an upgrade.
static bool repair_binary(struct home_target *target, const struct places *places, bool deep,
                          bool *changed, struct error *error) {
    const struct binary binary = {places, &target->versions, target->copy};
    if (!find_current(target, error))
        return false;
    *changed = binary_check(&binary, false) || (deep && binary_check(&binary, true));
    return !*changed || binary_repair(&binary, deep, error);
}

static bool repair_wrapper(const struct places *places, bool force, bool *changed,
                           struct error *error) {
    enum fault fault = wrapper_check(places);
    if (fault == FAULT_NONE || (fault == FAULT_FOREIGN_WRAPPER && !force))
        return true;
    if (!check_folders(places, places->wrappers, error) ||
        (fault == FAULT_FOREIGN_WRAPPER &&
         !places_move_aside(places->wrapper, places->wrapper, error)) ||
        !wrapper_write(places, error))
        return false;
    return *changed = true;
}

bool home_prepare(struct home_target *target, char **program, struct error *error) {
    if (!target->home)
        return true;
    AUTO_PLACES struct places places = places_of(target->harness, target->home);
    const struct binary binary = {&places, &target->versions, target->copy};
    enum fault wrapper = wrapper_check(&places);
    AUTO_FREE char *foreign =
        wrapper == FAULT_FOREIGN_WRAPPER ? fault_explain(wrapper, places.wrapper) : NULL;
    if (foreign)
        report_notice(foreign);
    if (!binary_check(&binary, false) && (foreign || !wrapper))
        return true;
    AUTO_CLOSE int lock = places_lock(&places, error);
    bool changed = false;
    if (lock < 0 || !repair_binary(target, &places, false, &changed, error))
        return false;
    free(*program);
    *program = binary_program(&binary);
    // The run needs neither of these.
    if (!binary_tidy(&binary, error))
        report_notice(error->message);
    if (!repair_wrapper(&places, false, &changed, error))
        report_notice(error->message);
    if (changed)
        report(RECORD_PROVISIONED, "");
    return true;
}

static bool has_no_place(const struct home_target *target) {
    if (target->own_program)
        report_notice("its profile names a program, so it has nothing in a home");
    else if (!target->home)
        report_notice("this account runs it from the store, so it has nothing in a home");
    return target->own_program || !target->home;
}

// A harness that has left the store can still be removed.
static bool remove_all(struct home_target *target, const struct places *places,
                       struct error *error) {
    AUTO_FREE char *lock_file = text_format("%s/lock", places->own);
    enum fault wrapper = wrapper_check(places);
    bool has_wrapper = wrapper == FAULT_NONE || wrapper == FAULT_STALE;
    bool had_own = file_exists(places->own);
    if (!has_wrapper && !had_own && !file_exists(places->binary))
        return true;
    if (!store_read(target->harness, &target->versions, error))
        return false;
    AUTO_CLOSE int lock = places_lock(places, error);
    if (lock < 0 || !binary_remove(&(struct binary){places, &target->versions, false}, error) ||
        (has_wrapper && unlink(places->wrapper) != 0 &&
         !places_cannot_write(places->wrapper, error)))
        return false;
    if (lseek(lock, 0, SEEK_END) == 0)
        unlink(lock_file);
    // Each of these stays if anything else is in it.
    rmdir(places->own);
    rmdir(places->binaries);
    if (file_exists(places->binary))
        report_notice("the binary is not as usher left it, so it stays");
    if (has_wrapper || had_own || !file_exists(places->binary))
        report(RECORD_PROVISIONED, "");
    return true;
}

bool home_provision(struct home_target *target, bool force, bool remove, struct error *error) {
    if (!remove && !target->own_program && !find_current(target, error))
        return false;
    if (remove ? !target->home : has_no_place(target))
        return true;
    AUTO_PLACES struct places places = places_of(target->harness, target->home);
    if (!check_folders(&places, places.binaries, error))
        return false;
    if (remove)
        return remove_all(target, &places, error);
    AUTO_CLOSE int lock = places_lock(&places, error);
    bool changed = false;
    if (lock < 0 || !repair_binary(target, &places, true, &changed, error) ||
        !binary_tidy(&(struct binary){&places, &target->versions, target->copy}, error) ||
        !repair_wrapper(&places, force, &changed, error))
        return false;
    if (changed)
        report(RECORD_PROVISIONED, "");
    fault_report(wrapper_check(&places), places.wrapper);
    return true;
}

// usher-admin hashes the store, once for all members.
bool home_verify(struct home_target *target, struct error *error) {
    if (!target->own_program && !read_store(target, error))
        return false;
    if (has_no_place(target))
        return true;
    AUTO_PLACES struct places places = places_of(target->harness, target->home);
    AUTO_FREE char *above_binary = NULL;
    AUTO_FREE char *above_wrapper = NULL;
    enum fault first = places_check_folders(&places, places.binaries, &above_binary);
    enum fault second = places_check_folders(&places, places.wrappers, &above_wrapper);
    const struct binary binary = {&places, &target->versions, target->copy};
    fault_report(first, above_binary);
    if (!first)
        fault_report(binary_check(&binary, true), places.binary);
    if (!second)
        fault_report(wrapper_check(&places), places.wrapper);
    else if (!first || !text_is(above_binary, above_wrapper))
        fault_report(second, above_wrapper);
    return true;
}
