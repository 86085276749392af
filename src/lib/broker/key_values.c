#include "lib/broker/key_values.h"

#include "lib/base/name.h"
#include "lib/base/text.h"
#include "lib/broker/amount.h"

bool key_refuse_twice(const struct conf_line *line, struct error *error) {
    return conf_refuse(error, "%s is set twice; keep one", line->key);
}

bool key_refuse_unknown(const struct conf_line *line, const char *place, struct error *error) {
    return conf_refuse(error, "unknown key '%.20s' %s; see the keys in usher-broker.conf(5)",
                       line->key, place);
}

bool key_check_unquoted(const struct conf_line *line, struct error *error) {
    for (size_t i = 0; i < line->words.count; i++)
        if (strpbrk(line->words.items[i], " \t"))
            return conf_refuse(error, "quotes make one word of this list; take them away");
    return true;
}

bool key_take_path(char **path, const struct conf_line *line, struct error *error) {
    if (*line->value != '/')
        return conf_refuse(error, "%s is not an absolute path; name a file, from /", line->key);
    return conf_take_once(path, line, error);
}

static bool can_name_accounts(const char *word) {
    return name_is_account(word + (*word == '%')) && !strpbrk(word, "*;");
}

bool key_take_accounts(struct list *accounts, const struct conf_line *line, struct error *error) {
    return conf_take_words(accounts, line, can_name_accounts, "accounts and %groups", error);
}

bool key_take_number(long long *number, long long least, long long most,
                     const struct conf_line *line, struct error *error) {
    if (*number > 0)
        return key_refuse_twice(line, error);
    const char *rest = amount_parse(line->value, 1, most, number);
    if (!rest || *rest || *number < least)
        return conf_refuse(error, "%s is not a number from %lld to %lld; write one", line->key,
                           least, most);
    return true;
}
