// usher-roster: the part of `usher ps` and `usher stop` that needs root, which is to read the
// registry and to see through hidepid. usher-root has reset all that it inherits, limits its time,
// and tells it who called. It reads the kernel's files and the policy, and nothing of a member's.
#include "lib/base/name.h"
#include "lib/base/text.h"
#include "lib/protocol/protocol.h"
#include "lib/protocol/report.h"
#include "lib/runs/registry.h"
#include "roster/roster.h"

int main(int argc, char **argv) {
    static struct roster roster;
    struct error error;
    if (argc < 3 || !name_to_id(argv[1], &roster.caller)) {
        error_format(&error, ERROR_USAGE, "usher-roster is a part of usher; see usher --help");
        report_failure(&error);
    }
    report_to(FD_REPORT);
    roster.measures = text_is(argv[2], "measure");
    if (text_is(argv[2], "term"))
        list_add_all(&roster.to_terminate, argv + 3);
    if (!registry_open(&roster.registry, &error))
        report_failure(&error);
    // The keepers first, so that their runs can be stopped while the policy is broken.
    if (!roster_of_keepers(&roster, &error) || !roster_of_cgroups(&roster, &error))
        report_failure(&error);
}
