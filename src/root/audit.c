#include "root/audit.h"

#include "lib/base/text.h"
#include "lib/protocol/audit.h"

void audit_decision(const struct root_state *state, const struct error *refusal) {
    const struct request *request = &state->request;
    struct audit_line line = {0};
    audit_add_verdict(&line, refusal ? "refused" : "allowed", refusal, state->caller.name,
                      state->caller.uid);
    audit_add(&line, "member", state->member.name ? state->member.name : request->member);
    audit_add(&line, "action", request->mode->driver_action);
    audit_add(&line, "harness", request->harness);
    audit_add(&line, "rule", state->rule ? state->rule->name : NULL);
    audit_add(&line, "id", request->id);
    audit_add(&line, "run", refusal ? NULL : state->run);
    if (request->mode->is_operation)
        audit_add(&line, request->mode->joins_network ? "port" : "operation",
                  request_first_argument(request));
    else if (request->mode->runs && text_is(request->harness, "command"))
        audit_add(&line, "program", request_first_argument(request));
    audit_write(&line);
}
