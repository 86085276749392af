// Values by name, for tables with thousands of rows. All zeros is the empty index.
#pragma once

struct index {
    void *tree;
};

// NULL if the name is not there.
void *index_get(const struct index *index, const char *name);

// Where the name's value is kept. A new name's is NULL.
void **index_slot(struct index *index, const char *name);
