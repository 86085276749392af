#include "admin/members.h"

#include "admin/directory.h"
#include "lib/base/words.h"

static bool expand_group(const char *name, struct list *names, bool *known, struct error *error) {
    const struct list *members;
    if (!directory_find_group(name, &members, error))
        return false;
    *known = members != NULL;
    if (members)
        list_add_all(names, members->items);
    return true;
}

bool members_expand(const char *word, struct list *names, bool *known, struct error *error) {
    const struct account *account;
    if (*word == '%')
        return expand_group(word + 1, names, known, error);
    if (!directory_find_account(word, &account, error))
        return false;
    *known = account != NULL;
    if (account)
        list_add(names, account->name);
    return true;
}

bool members_expand_all(const struct list *words, struct list *names, struct error *error) {
    bool known;
    for (size_t i = 0; i < words->count; i++)
        if (!members_expand(words->items[i], names, &known, error))
            return false;
    words_sort(names);
    return true;
}

bool members_of_words(const struct list *words, struct list *names, struct error *error) {
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        bool known = true;
        if (!*word)
            return error_set(error, ERROR_USAGE, "-u has an empty name; name a member");
        if (*word != '%')
            list_add(names, word);
        else if (!expand_group(word + 1, names, &known, error))
            return false;
        if (!known)
            return error_set(error, ERROR_NO_SUCH_MEMBER,
                             "there is no group '%.80s'; check the name", word + 1);
    }
    words_sort(names);
    return true;
}
