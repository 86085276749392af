#include "root/audit.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/protocol/protocol.h"

#include <syslog.h>

// Bounded, and with spaces escaped too, so that no field can pose as another or push one out.
static const char *field(struct list *fields, const char *text) {
    AUTO_FREE char *cut = text_format("%.*s", MAX_REQUEST_ID, text && *text ? text : "-");
    list_take(fields, text_escape(cut, " \\="));
    return fields->items[fields->count - 1];
}

void audit_decision(const struct request *request, const struct account *caller,
                    const struct account *member, const struct rule *rule,
                    const struct error *refusal) {
    AUTO_LIST struct list fields = {0};
    // Opened here, since a PAM module may have opened the log under another name.
    openlog("usher", LOG_PID, LOG_AUTHPRIV);
    syslog(refusal ? LOG_WARNING : LOG_INFO,
           "verdict=%s code=%s caller=%s uid=%u member=%s action=%s harness=%s rule=%s id=%s",
           refusal ? "refused" : "allowed", refusal ? error_name(refusal->code) : "-",
           field(&fields, caller->name), caller->uid,
           field(&fields, member->name ? member->name : request->member),
           request->mode->driver_action, field(&fields, request->harness),
           field(&fields, rule ? rule->name : NULL), field(&fields, request->id));
    closelog();
}
