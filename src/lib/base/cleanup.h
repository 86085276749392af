// Variables that release what they hold when they leave scope.
#pragma once

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

#define AUTO_FREE __attribute__((cleanup(cleanup_memory)))
#define AUTO_CLOSE __attribute__((cleanup(cleanup_fd)))
#define AUTO_FCLOSE __attribute__((cleanup(cleanup_file)))

static inline void cleanup_memory(void *pointer) {
    free(*(void **)pointer);
}

static inline void cleanup_fd(const int *fd) {
    int cause = errno;
    if (*fd >= 0)
        close(*fd);
    errno = cause;
}

static inline void cleanup_file(FILE **file) {
    if (*file)
        fclose(*file);
}
