#include "driver/home/fault.h"

#include "driver/blocked.h"
#include "lib/base/cleanup.h"
#include "lib/base/list.h"
#include "lib/base/text.h"
#include "lib/protocol/report.h"

static const struct {
    const char *name, *explanation;
} faults[] = {
    [FAULT_MISSING] = {"missing", "is missing; run usher provision"},
    [FAULT_STALE] = {"stale", "is out of date; run usher provision"},
    [FAULT_DANGLING] = {"dangling", "is a link that leads nowhere; run usher provision"},
    [FAULT_LOOPING] = {"looping", "is a link that loops; run usher provision"},
    [FAULT_CHANGED] = {"changed", "differs from the store's copy; run usher provision"},
    [FAULT_FOREIGN_BINARY] = {"foreign-binary", "is not usher's; usher provision moves it aside"},
    [FAULT_FOREIGN_WRAPPER] = {"foreign-wrapper", "is not usher's wrapper and is left alone; usher "
                                                  "provision --force moves it aside"},
    [FAULT_NOT_A_FOLDER] = {"not-a-folder", "is not a folder that can be entered; move it away"},
    [FAULT_NOT_OWNED] = {"not-owned", "belongs to another account; chown it to the home's owner"},
    [FAULT_WORLD_WRITABLE] = {"world-writable", "can be written by every account; chmod o-w it"},
    [FAULT_NOT_WRITABLE] = {"not-writable", "is closed to its own owner; chmod u+rwx it, and "
                                            "check lsattr"},
    [FAULT_READ_ONLY] = {"read-only", "is on a read-only file system; mount that read-write"},
    [FAULT_NO_SPACE] = {"no-space", "has no space, inodes or quota left; delete some files, or "
                                    "raise the limit"},
};

char *fault_explain(enum fault fault, const char *path) {
    AUTO_FREE char *shown = blocked_shorten(path);
    return text_format("%s %s", shown, faults[fault].explanation);
}

// Many folders share one parent, and one full or read-only file system.
static bool is_news(enum fault fault, const char *path) {
    static struct list told;
    bool is_file_systems = fault == FAULT_READ_ONLY || fault == FAULT_NO_SPACE;
    AUTO_FREE char *key = text_format("%s %s", faults[fault].name, is_file_systems ? "" : path);
    if (list_has(&told, key))
        return false;
    list_add(&told, key);
    return true;
}

void fault_report_as(enum fault fault, const char *path, const char *explanation) {
    if (fault == FAULT_NONE || !is_news(fault, path))
        return;
    AUTO_FREE char *shown = blocked_shorten(path);
    AUTO_FREE char *text = text_format("%s %s %s", faults[fault].name, shown, explanation);
    report(RECORD_FINDING, text);
}

void fault_report(enum fault fault, const char *path) {
    fault_report_as(fault, path, faults[fault].explanation);
}
