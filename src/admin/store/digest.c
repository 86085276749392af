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
    ssize_t size = -1;
    sha256_init(&hash);
    while (fd >= 0 && (size = read(fd, bytes, sizeof bytes)) > 0)
        sha256_update(&hash, (size_t)size, bytes);
    finish(&hash, digest);
    return size == 0;
}

static const char *kind_of(mode_t mode) {
    return mode == (S_IFDIR | 0755)   ? "dir"
           : mode == (S_IFREG | 0755) ? "exec"
           : mode == (S_IFREG | 0644) ? "file"
           : S_ISLNK(mode)            ? "link"
                                      : NULL;
}

static bool add_line(void *context, const struct tree_item *item, struct error *error) {
    struct manifest *manifest = context;
    mode_t mode = item->status.st_mode;
    AUTO_FREE char *target = S_ISLNK(mode) ? file_link_target(item->folder, item->name) : NULL;
    const char *kind = kind_of(mode);
    if (!kind || item->status.st_uid != 0)
        return error_set(error, ERROR_BAD_STORE,
                         "%s%s has a wrong owner or mode; as root, run usher install again",
                         manifest->top, item->path);
    if (S_ISREG(mode) ? !hash_file(item, manifest->file_digest) : S_ISLNK(mode) && !target)
        return error_set(error, ERROR_BAD_STORE, "cannot read %s%s: %m; check the disk",
                         manifest->top, item->path);
    const char *value = S_ISREG(mode) ? manifest->file_digest : target ? target : "";
    if (item->depth == 0)
        manifest->is_tree = !S_ISREG(mode);
    else
        list_take(&manifest->lines, text_format("%s\t%s\t%s\n", item->path + 1, kind, value));
    return true;
}

bool digest_of(const char *path, char digest[DIGEST_LENGTH + 1], struct error *error) {
    struct manifest manifest = {.top = path};
    struct sha256_ctx hash;
    bool whole = tree_walk(AT_FDCWD, path, add_line, NULL, &manifest, error);
    words_sort(&manifest.lines);
    AUTO_FREE char *text = words_join(&manifest.lines, "");
    list_clear(&manifest.lines);
    sha256_init(&hash);
    sha256_update(&hash, strlen(text), (const uint8_t *)text);
    finish(&hash, digest);
    if (!manifest.is_tree)
        memcpy(digest, manifest.file_digest, DIGEST_LENGTH);
    return whole;
}

bool digest_check(const struct version *version, struct error *error) {
    AUTO_FREE char *object = store_object(version);
    char digest[DIGEST_LENGTH + 1];
    if (!store_check_program(version, error) || !digest_of(object, digest, error))
        return false;
    return text_is(digest, version->digest) ||
           error_set(error, ERROR_BAD_STORE,
                     "%s has changed since it was installed; as root, run usher install again",
                     object);
}
