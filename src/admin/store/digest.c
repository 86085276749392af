#include "admin/store/digest.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/words.h"
#include "lib/store/tree.h"

#include <fcntl.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>

enum {
    CHUNK = 256 * 1024
};

struct manifest {
    const char *top;
    struct list lines;
    char file_digest[DIGEST_LENGTH + 1]; // of the last file; the result, if that is the top
    bool is_tree;
};

static void finish(struct sha256_ctx *hash, char digest[DIGEST_LENGTH + 1]) {
    uint8_t bytes[SHA256_DIGEST_SIZE];
    sha256_digest(hash, sizeof bytes, bytes);
    base16_encode_update(digest, sizeof bytes, bytes);
    digest[DIGEST_LENGTH] = '\0';
}

static bool hash_file(const struct tree_item *item, char digest[DIGEST_LENGTH + 1]) {
    static uint8_t bytes[CHUNK];
    AUTO_CLOSE int fd = tree_open_file(item);
    struct sha256_ctx hash;
    if (fd < 0)
        return false;
    sha256_init(&hash);
    for (;;) {
        ssize_t size = read(fd, bytes, sizeof bytes);
        if (size < 0)
            return false;
        if (size == 0)
            break;
        sha256_update(&hash, (size_t)size, bytes);
    }
    finish(&hash, digest);
    return true;
}

// NULL for a mode that the store never gives.
static const char *kind_of(mode_t mode) {
    if (mode == (S_IFDIR | 0755))
        return "dir";
    if (mode == (S_IFREG | 0755))
        return "exec";
    if (mode == (S_IFREG | 0644))
        return "file";
    return S_ISLNK(mode) ? "link" : NULL;
}

// The last field of the item's line, or NULL if it cannot be read.
static char *value_of(const struct tree_item *item, struct manifest *manifest) {
    if (S_ISLNK(item->status.st_mode))
        return file_link_target(item->folder, item->name);
    if (S_ISDIR(item->status.st_mode))
        return text_copy("");
    if (!hash_file(item, manifest->file_digest))
        return NULL;
    return text_copy(manifest->file_digest);
}

static bool add_line(void *context, const struct tree_item *item, struct error *error) {
    struct manifest *manifest = context;
    const char *kind = kind_of(item->status.st_mode);
    if (!kind || item->status.st_uid != 0)
        return error_set(error, ERROR_BAD_STORE,
                         "%s%s has a wrong owner or mode; as root, run usher install again",
                         manifest->top, item->path);
    AUTO_FREE char *value = value_of(item, manifest);
    if (!value)
        return error_set(error, ERROR_BAD_STORE, "cannot read %s%s: %m; check the disk",
                         manifest->top, item->path);
    if (item->depth == 0)
        manifest->is_tree = !S_ISREG(item->status.st_mode);
    else
        list_take(&manifest->lines, text_format("%s\t%s\t%s\n", item->path + 1, kind, value));
    return true;
}

static void hash_lines(struct list *lines, char digest[DIGEST_LENGTH + 1]) {
    struct sha256_ctx hash;
    words_sort(lines);
    sha256_init(&hash);
    for (size_t i = 0; i < lines->count; i++)
        sha256_update(&hash, strlen(lines->items[i]), (const uint8_t *)lines->items[i]);
    finish(&hash, digest);
}

bool digest_of(const char *path, char digest[DIGEST_LENGTH + 1], struct error *error) {
    struct manifest manifest = {.top = path};
    bool whole = tree_walk(AT_FDCWD, path, add_line, NULL, &manifest, error);
    if (manifest.is_tree)
        hash_lines(&manifest.lines, digest);
    else
        memcpy(digest, manifest.file_digest, sizeof manifest.file_digest);
    list_clear(&manifest.lines);
    return whole;
}

bool digest_check(const struct version *version, struct error *error) {
    AUTO_FREE char *object = store_object(version);
    char digest[DIGEST_LENGTH + 1];
    if (!store_check_program(version, error))
        return false;
    if (!digest_of(object, digest, error))
        return false;
    if (!text_is(digest, version->digest))
        return error_set(error, ERROR_BAD_STORE,
                         "%s has changed since it was installed; as root, run usher install again",
                         object);
    return true;
}
