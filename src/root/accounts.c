#include "root/accounts.h"

#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/config/trust.h"
#include "lib/identity/become.h"

#include <unistd.h>

bool accounts_exec(const struct launch *launch, struct error *error) {
    struct list argv = {0};
    if (!trust_path(PATH_ACCOUNTS, NULL, error) || !become_root(error))
        return false;
    list_add(&argv, PATH_ACCOUNTS);
    list_take(&argv, text_format("%u", launch->caller.uid));
    list_add(&argv, launch->request.member);
    list_add_all(&argv, launch->request.driver_words);
    execve(PATH_ACCOUNTS, argv.items, (char *[]){NULL});
    return error_set(error, ERROR_SYSTEM, "cannot run " PATH_ACCOUNTS ": %m; reinstall usher");
}
