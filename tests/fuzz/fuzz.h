// What the fuzz targets share. Each checks what its parser promises, besides not crashing.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(promise)                                                                           \
    do {                                                                                           \
        if (!(promise)) {                                                                          \
            fprintf(stderr, "%s:%d: broken promise: %s\n", __FILE__, __LINE__, #promise);          \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
