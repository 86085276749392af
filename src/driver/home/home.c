#include "driver/home/home.h"

// There is no store yet, so only a profile's own `program` can run.
static bool not_in_store(const struct home_target *target, struct error *error) {
    return error_set(error, target->has_profile ? ERROR_NOT_INSTALLED : ERROR_NO_SUCH_HARNESS,
                     "%s is not installed; as root, run usher install", target->harness);
}

bool home_locate(const struct home_target *target, char **program, struct error *error) {
    *program = 0;
    return not_in_store(target, error);
}

bool home_prepare(const struct home_target *target, struct error *error) {
    return not_in_store(target, error);
}

bool home_provision(const struct home_target *target, bool force, bool remove,
                    struct error *error) {
    (void)force, (void)remove;
    return not_in_store(target, error);
}

bool home_verify(const struct home_target *target, struct error *error) {
    return not_in_store(target, error);
}
