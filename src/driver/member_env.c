#include "driver/member_env.h"

#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"

void member_env_complete(void) {
    const char *home = getenv("HOME");
    const char *user = getenv("USER");
    const char *form = getenv("PATH");
    if (!home || !user || !form) // usher-root sets all three, but anyone can call the driver
        return;
    AUTO_FREE char *path = env_expand(form, home, user, getuid());
    AUTO_FREE char *tmp = text_format("%s" PATH_TMP_IN_HOME, home);
    bool set = !path || setenv("PATH", path, true) == 0;
    if (!set || setenv("TMPDIR", tmp, true) != 0)
        allocated(NULL);
}
