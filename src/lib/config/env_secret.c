#include "lib/config/env_secret.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <ctype.h>

enum {
    LONGEST_NUMBER = 12, // in digits; a card's number is longer
    LONGEST_WORD = 15,   // a longer run of letters and digits is a token
    LONGEST_SETTING = 100,
};

// Anywhere in a name or a value.
static const char *const secret_marks[] = {
    "KEY",  "TOKEN", "SECRET", "PASS", "PW",   "PIN",     "AUTH",   "CRED", "PRIVATE",
    "SALT", "SEED",  "SIGN",   "CODE", "HOOK", "SESSION", "COOKIE", "DSN",  "OTP",
};

// As a name's last word.
static const char *const setting_words[] = {
    "ENV",      "ENVIRONMENT", "MODE", "LEVEL",    "MODEL",  "VERSION", "FORMAT", "HOST",
    "HOSTNAME", "DOMAIN",      "URL",  "ENDPOINT", "REGION", "ZONE",    "TZ",     "TIMEZONE",
    "LANG",     "LOCALE",      "DIR",  "HOME",     "PATH",   "FILE",    "BRANCH", "NAME",
};

static const char *const setting_values[] = {
    "production", "development", "localhost", "disabled", "unlimited",
};

static bool is_among(const char *text, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(text, words[i]) == 0)
            return true;
    return false;
}

static bool has_secret_mark(const char *text) {
    for (size_t i = 0; i < COUNT(secret_marks); i++)
        if (strcasestr(text, secret_marks[i]))
            return true;
    return false;
}

static bool names_a_setting(const char *name) {
    const char *last = strrchr(name, '_');
    return is_among(last ? last + 1 : name, setting_words, COUNT(setting_words));
}

static size_t count_digits(const char *text) {
    size_t count = 0;
    for (; *text; text++)
        count += isdigit((unsigned char)*text) != 0;
    return count;
}

// Such as 10485760, 0.000125 or 127.0.0.1:8080.
static bool is_number_or_address(const char *value) {
    if (value[strspn(value, "0123456789.:")] != '\0')
        return false;
    return strchr(value, '.') || count_digits(value) <= LONGEST_NUMBER;
}

// Short words, as in a host's name or a path. A URL's password needs an @, and its query a ?.
static bool is_plain_text(const char *value) {
    size_t run = 0;
    for (const char *at = value; *at; at++) {
        run = isalnum((unsigned char)*at) ? run + 1 : 0;
        if (run > LONGEST_WORD || (run == 0 && !strchr("/.:_- ", *at)))
            return false;
    }
    return strlen(value) <= LONGEST_SETTING && count_digits(value) <= LONGEST_NUMBER;
}

bool env_secret_is_git_identity(const char *name) {
    return text_starts(name, "GIT_AUTHOR_") || text_starts(name, "GIT_COMMITTER_");
}

bool env_secret_may_be(const char *name, const char *value) {
    if (env_secret_is_git_identity(name))
        return false;
    if (has_secret_mark(name) || has_secret_mark(value))
        return true;
    if (is_number_or_address(value) || is_among(value, setting_values, COUNT(setting_values)))
        return false;
    return !names_a_setting(name) || !is_plain_text(value);
}
