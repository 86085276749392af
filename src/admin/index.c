#include "admin/index.h"

#include "lib/base/text.h"

#include <search.h>
#include <stdlib.h>

struct row {
    const char *name;
    void *value;
};

static int compare(const void *one, const void *other) {
    return strcmp(((const struct row *)one)->name, ((const struct row *)other)->name);
}

static struct row *find_row(const struct index *index, const char *name) {
    struct row **found = tfind(&(struct row){.name = name}, &index->tree, compare);
    return found ? *found : NULL;
}

void *index_get(const struct index *index, const char *name) {
    const struct row *row = find_row(index, name);
    return row ? row->value : NULL;
}

void **index_slot(struct index *index, const char *name) {
    struct row *row = find_row(index, name);
    if (!row) {
        row = allocated(calloc(1, sizeof *row));
        row->name = text_copy(name);
        allocated(tsearch(row, &index->tree, compare));
    }
    return &row->value;
}
