#include "lib/config/secret_files.h"

#include "lib/base/cleanup.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/config/trust.h"

char *secret_files_folder(const char *member) {
    return text_format(PATH_SECRETS "/%s.d", member);
}

char *secret_files_part(const char *member, const char *part) {
    if (text_is(part, SECRETS_DEFAULT_PART))
        return text_format(PATH_SECRETS "/%s.env", member);
    return text_format(PATH_SECRETS "/%s.d/%s.env", member, part);
}

// The files' own order would put git-work.env before git.env.
static int by_part(const void *left, const void *right) {
    const char *one = *(char *const *)left;
    const char *other = *(char *const *)right;
    AUTO_FREE char *one_part = allocated(strndup(one, strlen(one) - strlen(".env")));
    AUTO_FREE char *other_part = allocated(strndup(other, strlen(other) - strlen(".env")));
    return strcmp(one_part, other_part);
}

bool secret_files_list(const char *member, struct list *files, struct error *error) {
    AUTO_FREE char *first = secret_files_part(member, SECRETS_DEFAULT_PART);
    AUTO_FREE char *folder = secret_files_folder(member);
    bool exists;
    if (!trust_path(first, &exists, error))
        return false;
    if (exists)
        list_add(files, first);
    size_t start = files->count;
    if (!trust_list(folder, "*.env", files, error))
        return false;
    if (files->count > start)
        qsort(files->items + start, files->count - start, sizeof *files->items, by_part);
    return true;
}
