#include "lib/base/words.h"

#include "lib/base/text.h"

#include <stdlib.h>

static int compare(const void *one, const void *other) {
    return strcmp(*(char *const *)one, *(char *const *)other);
}

void words_sort(struct list *words) {
    size_t kept = 1;
    if (words->count == 0)
        return;
    qsort(words->items, words->count, sizeof *words->items, compare);
    for (size_t i = 1; i < words->count; i++) {
        if (text_is(words->items[i], words->items[kept - 1]))
            free(words->items[i]);
        else
            words->items[kept++] = words->items[i];
    }
    words->items[words->count = kept] = NULL;
}

char *words_name(const char *entry) {
    return allocated(strndup(entry, strcspn(entry, "=")));
}

char *words_join(const struct list *words, const char *separator) {
    size_t size = 1;
    for (size_t i = 0; i < words->count; i++)
        size += strlen(words->items[i]) + strlen(separator);
    char *joined = allocated(calloc(size, 1));
    char *end = joined;
    for (size_t i = 0; i < words->count; i++)
        end = stpcpy(stpcpy(end, i > 0 ? separator : ""), words->items[i]);
    return joined;
}
