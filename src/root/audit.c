#include "root/audit.h"

#include "lib/protocol/report.h"

#include <syslog.h>

void audit_decision(const struct request *request, const struct account *caller,
                    const struct account *member, const struct rule *rule, const char *run,
                    const struct error *refusal) {
    AUTO_LIST struct list fields = {0};
    // Opened here, since a PAM module may have opened the log under another name.
    openlog("usher", LOG_PID, LOG_AUTHPRIV);
    syslog(
        refusal ? LOG_WARNING : LOG_INFO,
        "verdict=%s code=%s caller=%s uid=%u member=%s action=%s harness=%s rule=%s id=%s run=%s",
        refusal ? "refused" : "allowed", refusal ? error_name(refusal->code) : "-",
        report_field(&fields, caller->name), caller->uid,
        report_field(&fields, member->name ? member->name : request->member),
        request->mode->driver_action, report_field(&fields, request->harness),
        report_field(&fields, rule ? rule->name : NULL), report_field(&fields, request->id),
        report_field(&fields, run));
    closelog();
}
