#include "driver/member_secrets.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/config/env_file.h"

#define MAX_JOINED (64UL * ENV_FILE_MAX_SIZE)

// Each part is parsed alone, so that an open quote in one cannot swallow the next.
bool member_secrets_read(int fd, struct list *entries, struct error *error) {
    size_t total;
    if (fd < 0)
        return true;
    AUTO_FREE char *joined =
        lseek(fd, 0, SEEK_SET) == 0 ? file_read_fd(fd, MAX_JOINED, &total) : NULL;
    if (!joined)
        return error_cannot(error, "read", "the member's secrets");
    const char *end = joined + total;
    for (const char *at = joined; at < end;) {
        char *file;
        size_t size = strtoul(at, &file, 10);
        const char *text = file + strlen(file) + 1;
        if (*file != ' ' || text > end || size > (size_t)(end - text))
            return error_set(error, ERROR_SYSTEM, "the member's secrets are garbled; try again");
        if (!env_file_parse(file + 1, text, size, entries, error))
            return false;
        at = text + size;
    }
    return true;
}
