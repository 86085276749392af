#include "usher/stage/staged.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/name.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#define MAGIC "usher-stage 1"
#define refuse(error, ...) error_set(error, ERROR_USAGE, __VA_ARGS__)

// The places of the words ahead of the command line.
enum {
    WORD_MAGIC,
    WORD_WAITS,
    WORD_COUNT,
    HEAD_WORDS
};

char *staged_format(const struct list *words, bool waits, size_t *size) {
    char *bytes = NULL;
    FILE *out = allocated(open_memstream(&bytes, size));
    fprintf(out, MAGIC "%c%s%c%zu%c", '\0', waits ? "wait" : "go", '\0', words->count, '\0');
    for (size_t i = 0; i < words->count; i++)
        fwrite(words->items[i], 1, strlen(words->items[i]) + 1, out);
    return allocated(fclose(out) == 0 ? bytes : NULL);
}

static bool is_whole(const struct list *all) {
    id_t count;
    if (all->count <= HEAD_WORDS || !name_to_id(all->items[WORD_COUNT], &count))
        return false;
    return count == all->count - HEAD_WORDS && text_is(all->items[HEAD_WORDS], "run");
}

bool staged_parse(const char *bytes, size_t size, struct list *words, bool *waits,
                  struct error *error) {
    AUTO_LIST struct list all = {0};
    if (size < sizeof MAGIC || memcmp(bytes, MAGIC, sizeof MAGIC) != 0)
        return refuse(error, "that file is not from usher stage; give the line that it printed");
    if (bytes[size - 1] == '\0')
        for (size_t at = 0; at < size; at += strlen(bytes + at) + 1)
            list_add(&all, bytes + at);
    if (!is_whole(&all))
        return refuse(error, "the staged file is not whole; stage the launch again");
    *waits = text_is(all.items[WORD_WAITS], "wait");
    list_add_all(words, all.items + HEAD_WORDS);
    return true;
}

static bool is_private(int fd, mode_t type) {
    struct stat status;
    return fstat(fd, &status) == 0 && (status.st_mode & S_IFMT) == type &&
           status.st_uid == geteuid() && !(status.st_mode & (S_IRWXG | S_IRWXO));
}

static bool is_gone(const char *path, struct error *error) {
    return refuse(error, "cannot take %s: %s; a staged launch runs once, so stage it again", path,
                  errno == EWOULDBLOCK ? "it is in use" : strerror(errno));
}

bool staged_claim(const char *path, struct list *words, int *listener, struct error *error) {
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    AUTO_FREE char *above = text_format("%.*s.", (int)(name - path), path);
    AUTO_CLOSE int folder = open(above, O_PATH | O_CLOEXEC);
    if (folder < 0)
        return is_gone(path, error);
    AUTO_CLOSE int fd = openat(folder, name, O_RDWR | O_APPEND | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    bool waits;
    size_t size = 0;
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) != 0)
        return is_gone(path, error);
    if (!is_private(folder, S_IFDIR) || !is_private(fd, S_IFREG))
        return refuse(error, "%s or its folder is not yours alone; stage the launch again", path);
    AUTO_FREE char *bytes = file_read_fd(fd, STAGED_MAX_SIZE, &size);
    if (!staged_parse(bytes ? bytes : "", size, words, &waits, error))
        return false;
    if (unlinkat(folder, name, 0) != 0)
        return is_gone(path, error);
    if (!waits)
        return true;
    *listener = fcntl(fd, F_DUPFD_CLOEXEC, 0); // a copy shares the lock
    if (*listener < 0)
        return error_set(error, ERROR_SYSTEM, "cannot keep %s open: %m; raise nofile", path);
    return true;
}
