#include "driver/home/fault.h"

#include "lib/base/cleanup.h"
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
};

char *fault_explain(enum fault fault, const char *path) {
    return text_format("%s %s", path, faults[fault].explanation);
}

void fault_report(enum fault fault, const char *path) {
    if (fault == FAULT_NONE)
        return;
    AUTO_FREE char *explanation = fault_explain(fault, path);
    AUTO_FREE char *text = text_format("%s %s", faults[fault].name, explanation);
    report(RECORD_FINDING, text);
}
