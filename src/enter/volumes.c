#include "enter/volumes.h"

#include "enter/hand_over.h"
#include "enter/notice.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"

static bool is_writable(const char *folder) {
    return access(folder, W_OK | X_OK) == 0;
}

// One ENTRYPOINT also serves a runtime that sets the user, and the volumes are then its job.
static void warn_if_closed(const char *path) {
    if (!is_writable(path))
        notice("uid %u cannot write to '%s', and only root can hand it over; set its owner from "
               "outside, or a pod's fsGroup",
               getuid(), path);
}

bool volumes_hand_over(const struct list *folders, const struct account *target,
                       struct volumes *volumes, struct error *error) {
    for (size_t i = 0; i < folders->count; i++) {
        AUTO_FREE char *path = file_expand_tilde(folders->items[i], target->home);
        if (getuid() != 0) {
            warn_if_closed(path);
            continue;
        }
        enum hand_over_result result = hand_over(path, HAND_OVER_EXISTING, target, error);
        if (result == HAND_OVER_FAILED)
            return false;
        if (result == HAND_OVER_DENIED) {
            list_add(&volumes->denied, path);
            list_add(&volumes->reasons, error->message);
        }
    }
    return true;
}

bool volumes_check_denied(const struct volumes *volumes, struct error *error) {
    for (size_t i = 0; i < volumes->denied.count; i++) {
        const char *path = volumes->denied.items[i];
        const char *reason = volumes->reasons.items[i];
        if (!is_writable(path))
            return error_set(error, ERROR_SYSTEM, "%s", reason);
        notice("going on since uid %u can write to '%s', but %s", getuid(), path, reason);
    }
    return true;
}
