#include "lib/store/store.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/name.h"
#include "lib/base/text.h"
#include "lib/config/trust.h"

#include <fcntl.h>
#include <sys/stat.h>

#define damaged(error, ...) error_set(error, ERROR_BAD_STORE, __VA_ARGS__)

enum {
    MAX_RECORD = 1024 * 1024
};

static bool trust_in_store(const char *path, bool *exists, struct error *error) {
    if (trust_path(path, exists, error))
        return true;
    error->code = ERROR_BAD_STORE;
    return false;
}

bool store_check_format(struct error *error) {
    AUTO_FREE char *format = file_read(STORE_FORMAT_FILE, MAX_RECORD, NULL);
    if (!format && errno == ENOENT && access(STORE_HARNESSES, F_OK) != 0)
        return true; // nothing was ever installed
    if (!format)
        return damaged(error, "cannot read " STORE_FORMAT_FILE ": %m; restore it");
    if (!text_is(format, STORE_FORMAT "\n"))
        return damaged(error,
                       "the store has format '%.*s', and this usher reads " STORE_FORMAT
                       "; upgrade usher",
                       (int)strcspn(format, "\n"), format);
    return true;
}

bool store_is_digest(const char *text) {
    return strspn(text, "0123456789abcdef") == DIGEST_LENGTH && !text[DIGEST_LENGTH];
}

bool store_is_entry(const char *path) {
    AUTO_FREE char *fenced = text_format("/%s/", path);
    AUTO_FREE char *escaped = text_escape(path, "");
    return !strstr(fenced, "//") && !strstr(fenced, "/./") && !strstr(fenced, "/../") &&
           text_is(path, escaped);
}

static bool take_number(char **line, long long *number) {
    const char *word = strsep(line, " ");
    if (!word || !*word || word[strspn(word, "0123456789")])
        return false;
    *number = strtoll(word, NULL, 10);
    return true;
}

static bool take_version(char *line, struct versions *versions) {
    struct version version = {0};
    long long *numbers[] = {&version.size, &version.installed, &version.retired};
    const char *digest = strsep(&line, " ");
    if (!store_is_digest(digest))
        return false;
    memcpy(version.digest, digest, DIGEST_LENGTH);
    for (size_t i = 0; i < COUNT(numbers); i++)
        if (!take_number(&line, numbers[i]))
            return false;
    version.entry = line; // NULL if the line has ended
    if (version.entry && !store_is_entry(version.entry))
        return false;
    versions_add(versions, &version);
    return true;
}

// A record has at least one line, and each ends with a newline.
static bool take_versions(char *text, struct versions *versions) {
    do {
        char *line = strsep(&text, "\n");
        if (!text || !take_version(line, versions))
            return false;
    } while (*text);
    return true;
}

bool store_read(const char *harness, struct versions *versions, struct error *error) {
    AUTO_FREE char *path = text_format(STORE_HARNESSES "/%s", harness);
    bool exists;
    versions_clear(versions);
    if (!trust_in_store(path, &exists, error))
        return false;
    if (!store_check_format(error))
        return false;
    if (!exists)
        return true;
    AUTO_FREE char *text = file_read(path, MAX_RECORD, NULL);
    if (!text)
        return damaged(error, "cannot read %s: %m; as root, make it a file with mode 0644", path);
    if (!take_versions(text, versions))
        return damaged(error, "%s is damaged; as root, delete it and install %s again", path,
                       harness);
    return true;
}

bool store_list(struct list *harnesses, struct error *error) {
    AUTO_LIST struct list names = {0};
    if (!store_check_format(error))
        return false;
    if (!file_list(AT_FDCWD, STORE_HARNESSES, &names) && errno != ENOENT)
        return damaged(error, "cannot list " STORE_HARNESSES ": %m; as root, chmod 755 it");
    for (size_t i = 0; i < names.count; i++)
        if (name_is_harness(names.items[i]))
            list_add(harnesses, names.items[i]);
    return true;
}

char *store_object(const struct version *version) {
    return text_format(STORE_OBJECTS "/%s%s", version->digest, version->entry ? ".tree" : "");
}

char *store_program(const struct version *version) {
    AUTO_FREE char *object = store_object(version);
    return version->entry ? text_format("%s/%s", object, version->entry) : text_copy(object);
}

bool store_check_program(const struct version *version, struct error *error) {
    AUTO_FREE char *program = store_program(version);
    struct stat status;
    int found = stat(program, &status);
    if (found != 0 && errno == EACCES)
        return damaged(error, "cannot reach %s: %m; as root, run usher check", program);
    if (found != 0 || !S_ISREG(status.st_mode) || !(status.st_mode & S_IXOTH) ||
        status.st_size != version->size)
        return damaged(error, "%s is missing or damaged; as root, run usher install again",
                       program);
    return trust_in_store(program, NULL, error);
}

void versions_add(struct versions *versions, const struct version *version) {
    struct version copy = *version;
    if (version->entry)
        copy.entry = text_copy(version->entry);
    versions->items = allocated(reallocarray(versions->items, versions->count + 1, sizeof copy));
    versions->items[versions->count++] = copy;
}

void versions_clear(struct versions *versions) {
    for (size_t i = 0; i < versions->count; i++)
        free(versions->items[i].entry);
    free(versions->items);
    *versions = (struct versions){0};
}
