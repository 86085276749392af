#include "lib/runs/own_tmp.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

// Named after both, so that a new account which is given an old name or uid starts afresh.
char *own_tmp_folder(const char *parent, const struct account *member) {
    AUTO_FREE char *by_pam_namespace = text_format("%s/%s", parent, member->name);
    if (access(by_pam_namespace, F_OK) == 0)
        return text_copy(by_pam_namespace);
    return text_format("%s/%s:%u", parent, member->name, member->uid);
}
