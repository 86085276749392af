#include "lib/protocol/records.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

static void take_bytes(struct records *records, const char *bytes, size_t size) {
    while (size > 0) {
        const char *end = memchr(bytes, '\0', size);
        size_t length = end ? (size_t)(end - bytes) + 1 : size;
        records->partial = allocated(realloc(records->partial, records->partial_size + length));
        memcpy(records->partial + records->partial_size, bytes, length);
        records->partial_size += length;
        if (end) {
            list_take(&records->whole, records->partial);
            records->partial = NULL;
            records->partial_size = 0;
        }
        bytes += length;
        size -= length;
    }
}

void records_read(struct records *records) {
    char bytes[4096];
    while (records->fd >= 0) {
        ssize_t size = read(records->fd, bytes, sizeof bytes);
        if (size < 0 && errno == EAGAIN)
            return;
        if (size > 0)
            records->total += (size_t)size;
        if (size > 0 && records->total <= records->limit) {
            take_bytes(records, bytes, (size_t)size);
        } else {
            close(records->fd);
            records->fd = -1;
        }
    }
}

const char *records_find(const struct list *records, enum record_kind kind) {
    for (size_t i = 0; i < records->count; i++)
        if (records->items[i][0] == (char)kind)
            return records->items[i] + 1;
    return NULL;
}

const char *records_find_cgroup(const struct list *records) {
    for (size_t i = 0; i < records->count && records->items[i][0] != RECORD_RUN; i++)
        if (records->items[i][0] == RECORD_CGROUP)
            return records->items[i] + 1;
    return NULL;
}

void records_collect(const struct list *records, enum record_kind kind, struct list *texts) {
    for (size_t i = 0; i < records->count; i++)
        if (records->items[i][0] == (char)kind)
            list_add(texts, records->items[i] + 1);
}

enum error_code records_error_code(const char *name) {
    for (enum error_code code = 0; code < ERROR_CODE_COUNT; code++)
        if (text_starts(name, error_name(code)) && strchr(" ", name[strlen(error_name(code))]))
            return code;
    return ERROR_SYSTEM;
}

bool records_error(const struct list *records, struct error *error) {
    const char *text = records_find(records, RECORD_ERROR);
    if (!text)
        return false;
    enum error_code code = records_error_code(text);
    size_t length = strlen(error_name(code));
    bool has_code = text_starts(text, error_name(code)) && text[length] == ' ';
    error_format(error, code, "%s", text + (has_code ? length + 1 : 0));
    return true;
}

void records_clear(struct records *records) {
    cleanup_fd(&records->fd);
    free(records->partial);
    list_clear(&records->whole);
    *records = (struct records){.fd = -1};
}
