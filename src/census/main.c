// usher-census: the part of `usher ps` and `usher stop` that needs root, which is to read the
// registry and to see through hidepid. usher-root has reset all that it inherits, limits its time,
// and tells it who called. It reads the kernel's files and the policy, and nothing of a member's.
// It also removes empty cgroups, and sends TERM in those of the caller's runs that lack a keeper.
#include "census/census.h"
#include "lib/base/name.h"
#include "lib/base/text.h"
#include "lib/protocol/protocol.h"
#include "lib/protocol/report.h"
#include "lib/runs/registry.h"

int main(int argc, char **argv) {
    static struct census census;
    struct error error;
    if (argc < 3 || !name_to_id(argv[1], &census.caller)) {
        error_format(&error, ERROR_USAGE, "usher-census is a part of usher; see usher --help");
        report_failure(&error);
    }
    report_to(FD_REPORT);
    census.measures = text_is(argv[2], "measure");
    if (text_is(argv[2], "term"))
        list_add_all(&census.to_terminate, argv + 3);
    if (!registry_open(&census.registry, &error))
        report_failure(&error);
    // The keepers first, so that their runs can be stopped while the policy is broken.
    if (!census_of_keepers(&census, &error) || !census_of_cgroups(&census, &error))
        report_failure(&error);
}
