#include "lib/broker/key_file.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/config/conf.h"
#include "lib/config/trust.h"

#include <ctype.h>
#include <sys/stat.h>

#define BOM "\ufeff"
#define REMEDY "; as root, run chgrp usher-broker and chmod 640 on it"

bool key_file_check(const char *path, gid_t group, struct error *error) {
    struct stat status;
    if (stat(path, &status) != 0)
        return conf_refuse(error, "cannot use %s: %m; put the key there, for usher-broker to read",
                           path);
    if (!trust_path(path, NULL, error))
        return false;
    if (status.st_mode & S_IRWXO)
        return conf_refuse(error, "%s is open to every account" REMEDY, path);
    if (status.st_gid != group || !(status.st_mode & S_IRGRP))
        return conf_refuse(error, "%s is not for the broker's group to read" REMEDY, path);
    return true;
}

// A line of a .env file. Some keys end in '=', as base64 does.
static bool is_assignment(const char *key) {
    const char *equals = key + strspn(key, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");
    return *equals == '=' && equals[strspn(equals, "=")] != '\0';
}

bool key_file_allows(char byte) {
    return byte > ' ' && byte <= '~' && !strchr("\"'\\", byte);
}

static bool check_key(const char *path, const char *key, size_t size, struct error *error) {
    for (size_t i = 0; i < size; i++)
        if (!key_file_allows(key[i]))
            return conf_refuse(error,
                               "%s has a space, a quote, a second line or a character that is not "
                               "ASCII; save the key alone, as UTF-8 text",
                               path);
    if (size < KEY_SHORTEST)
        return conf_refuse(error, "%s has fewer than %d characters; put the whole key in it", path,
                           KEY_SHORTEST);
    if (is_assignment(key))
        return conf_refuse(error, "%s has the form NAME=VALUE; keep the value alone", path);
    return true;
}

char *key_file_parse(const char *path, const char *text, size_t size, struct error *error) {
    const char *end = text + size;
    if (size >= strlen(BOM) && memcmp(text, BOM, strlen(BOM)) == 0)
        text += strlen(BOM);
    while (text < end && isspace((unsigned char)*text))
        text++;
    while (text < end && isspace((unsigned char)end[-1]))
        end--;
    size_t length = (size_t)(end - text);
    char *key = allocated(calloc(length + 1, 1));
    memcpy(key, text, length);
    if (check_key(path, key, length, error))
        return key;
    free(key);
    return NULL;
}

char *key_file_read(const char *path, gid_t group, struct error *error) {
    size_t size = 0;
    if (!key_file_check(path, group, error))
        return NULL;
    AUTO_FREE char *text = file_read(path, KEY_LONGEST, &size);
    if (text)
        return key_file_parse(path, text, size, error);
    error_format(error, ERROR_BAD_CONFIG,
                 "cannot read %s: %m; make it a regular file that holds the key alone", path);
    return NULL;
}
