#include "root/helper.h"

#include "lib/base/text.h"
#include "lib/config/trust.h"
#include "lib/identity/become.h"

#include <unistd.h>

bool helper_exec(const char *program, const struct launch *launch, struct error *error) {
    struct list argv = {0};
    if (!trust_path(program, NULL, error) || !become_root(error))
        return false;
    list_add(&argv, program);
    list_take(&argv, text_format("%u", launch->caller.uid));
    list_add(&argv, launch->request.member);
    list_add_all(&argv, launch->request.driver_words);
    execve(program, argv.items, (char *[]){NULL});
    return error_set(error, ERROR_SYSTEM, "cannot run %s: %m; reinstall usher", program);
}
