#include "root/audit.h"

#include "lib/protocol/report.h"

#include <syslog.h>

#define FIELD(text) report_field(&fields, text)

void audit_decision(const struct launch *launch, const struct error *refusal) {
    const struct request *request = &launch->request;
    const char *member = launch->member.name ? launch->member.name : request->member;
    AUTO_LIST struct list fields = {0};
    // Opened here, since a PAM module may have opened the log under another name.
    openlog("usher", LOG_PID, LOG_AUTHPRIV);
    syslog(refusal ? LOG_WARNING : LOG_INFO,
           "verdict=%s code=%s caller=%s uid=%u member=%s action=%s harness=%s rule=%s id=%s "
           "run=%s",
           refusal ? "refused" : "allowed", refusal ? error_name(refusal->code) : "-",
           FIELD(launch->caller.name), launch->caller.uid, FIELD(member),
           request->mode->driver_action, FIELD(request->harness),
           FIELD(launch->rule ? launch->rule->name : NULL), FIELD(request->id),
           FIELD(refusal ? NULL : launch->run));
    closelog();
}
