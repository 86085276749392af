// What the unprivileged programs do with lists. Apart from list.c, which usher-root links.
#pragma once

#include "lib/base/list.h"

// Sorts by bytes and drops repeats.
void words_sort(struct list *words);

// What comes before the first '=' of NAME=VALUE, or all of it.
char *words_name(const char *entry);

char *words_join(const struct list *words, const char *separator);
