// Apart from env.c, since usher-root needs none of this.
#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/text.h"

char *env_expand(const char *text, const char *home, const char *user, unsigned uid) {
    AUTO_FREE char *number = text_format("%u", uid);
    AUTO_FREE char *done = text_copy("");
    for (const char *at; (at = strstr(text, "${")); text = strchr(at, '}') + 1) {
        const char *value = number;
        if (text_starts(at, "${HOME}"))
            value = home;
        else if (text_starts(at, "${USER}"))
            value = user;
        else if (!text_starts(at, "${UID}"))
            return NULL;
        AUTO_FREE char *before = done;
        done = text_format("%s%.*s%s", before, (int)(at - text), text, value);
    }
    return text_format("%s%s", done, text);
}
