#include "usher/detach/folder.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/prefixes.h"
#include "lib/base/text.h"
#include "lib/runs/registry.h"

#include <ctype.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#define IN_HOME ".local/state/usher"
#define ID_PREFIX "id-"
#define SOCKET "socket"
#define NEW_FILE "spool"

static int open_folder(int parent, const char *name) {
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

// Never in another account's home, as after sudo -E.
static void make_folders(const char *home) {
    AUTO_CLOSE int folder = open_folder(AT_FDCWD, home);
    struct stat status;
    if (folder < 0 || fstat(folder, &status) != 0 || status.st_uid != geteuid())
        return;
    for (size_t length = 0; prefixes_next(IN_HOME, &length);) {
        AUTO_FREE char *prefix = allocated(strndup(IN_HOME, length));
        (void)mkdirat(folder, prefix, 0700); // the open that follows tells of a failure
    }
}

static bool open_all(bool makes, int *all, struct error *error) {
    const char *home = getenv("HOME");
    struct stat status;
    if (!home || *home != '/')
        return error_set(error, ERROR_BAD_HOME,
                         "detached runs are kept below HOME, which is not a full path; set it");
    AUTO_FREE char *path = text_format("%s/" IN_HOME, home);
    if (makes)
        make_folders(home);
    *all = open_folder(AT_FDCWD, path);
    if (*all < 0 && errno == ENOENT && !makes)
        return error_set(error, ERROR_NO_SUCH_RUN,
                         "there is no detached run in %s; use the HOME that it was started with",
                         path);
    if (*all < 0 || fstat(*all, &status) != 0)
        return error_set(error, ERROR_BAD_HOME,
                         "cannot open %s: %m; give the caller a HOME of its own that it can write",
                         path);
    if (status.st_uid != geteuid() || status.st_mode & (S_IRWXG | S_IRWXO))
        return error_set(error, ERROR_BAD_HOME,
                         "%s is not the caller's alone; make it the caller's, with mode 0700",
                         path);
    return true;
}

// A slash becomes %2F, and a percent sign %25, so that no two ids share a name.
static char *name_of_id(const char *id) {
    char *name = allocated(malloc(sizeof ID_PREFIX + 3 * strlen(id)));
    char *end = stpcpy(name, ID_PREFIX);
    for (; *id; id++) {
        if (*id == '/' || *id == '%')
            end = stpcpy(end, *id == '/' ? "%2F" : "%25");
        else
            *end++ = *id;
    }
    *end = '\0';
    return name;
}

// Empty, and so the name of nothing, unless it is a run id.
static char *name_of_run(const char *run) {
    size_t digits = strspn(run, "0123456789abcdefABCDEF");
    char *name = text_copy(digits == RUN_ID_SIZE - 1 && !run[digits] ? run : "");
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower(*letter);
    return name;
}

// Through the descriptor, since a home's path may be too long for an address.
static struct sockaddr_un address_in(int folder) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SOCKET, folder);
    return address;
}

static bool peer_is_caller(int connection) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return false;
    return peer.uid == geteuid();
}

// What cannot be deleted now is left for the next sweep.
static void delete_folder(int all, int own, const char *name) {
    unlinkat(own, SOCKET, 0);
    unlinkat(own, NEW_FILE, 0);
    unlinkat(all, name, AT_REMOVEDIR);
}

// The names are sorted, so a run's link comes before its folder.
static void sweep(int all) {
    AUTO_LIST struct list names = {0};
    file_list(all, ".", &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        AUTO_CLOSE int own = open_folder(all, name);
        bool is_stale = own < 0 ? errno == ENOENT : flock(own, LOCK_EX | LOCK_NB) == 0;
        AUTO_FREE char *run = name_of_run(name);
        if (is_stale && *run)
            unlinkat(all, name, 0);
        else if (is_stale && own >= 0 && text_starts(name, ID_PREFIX))
            delete_folder(all, own, name);
    }
}

static bool cannot_keep(struct error *error) {
    return error_set(error, ERROR_OUTPUT_FAILED,
                     "cannot keep the run in ~/" IN_HOME ": %m; check that folder and its disk");
}

static bool listen_in_own(struct folder *folder) {
    folder->own = open_folder(folder->all, folder->name);
    if (folder->own < 0 || flock(folder->own, LOCK_EX | LOCK_NB) != 0)
        return false;
    struct sockaddr_un address = address_in(folder->own);
    folder->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (folder->listener < 0)
        return false;
    if (bind(folder->listener, (struct sockaddr *)&address, sizeof address) != 0)
        return false;
    return listen(folder->listener, SOMAXCONN) == 0;
}

static bool make_own(struct folder *folder, struct error *error) {
    if (mkdirat(folder->all, folder->name, 0700) != 0) {
        if (errno != EEXIST)
            return cannot_keep(error);
        return error_set(error, ERROR_ID_TAKEN,
                         "a detached run has this id already; attach to it, or give another --id");
    }
    if (listen_in_own(folder))
        return true;
    cannot_keep(error);
    folder_release(folder, "");
    return false;
}

bool folder_claim(struct folder *folder, const char *id, struct error *error) {
    *folder = (struct folder){.all = -1, .own = -1, .listener = -1, .name = name_of_id(id)};
    if (strlen(folder->name) > NAME_MAX)
        return error_set(error, ERROR_USAGE, "--id has too many of / and %%; use fewer");
    if (!open_all(true, &folder->all, error))
        return false;
    // Or one start could sweep another's folder before that has its lock.
    if (flock(folder->all, LOCK_EX) != 0)
        return cannot_keep(error);
    sweep(folder->all);
    bool is_made = make_own(folder, error);
    flock(folder->all, LOCK_UN);
    return is_made;
}

bool folder_link(const struct folder *folder, const char *run) {
    return symlinkat(folder->name, folder->all, run) == 0;
}

void folder_release(const struct folder *folder, const char *run) {
    if (*run)
        unlinkat(folder->all, run, 0);
    if (folder->own >= 0)
        delete_folder(folder->all, folder->own, folder->name);
}

static bool connect_in(int own, int *connection) {
    struct sockaddr_un address = address_in(own);
    *connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (*connection < 0)
        return false;
    return connect(*connection, (struct sockaddr *)&address, sizeof address) == 0;
}

bool folder_connect(const char *run, const char *id, int *connection, struct error *error) {
    AUTO_CLOSE int all = -1;
    if (!open_all(false, &all, error))
        return false;
    AUTO_FREE char *name = run ? name_of_run(run) : name_of_id(id);
    AUTO_CLOSE int own = open_folder(all, name);
    bool is_connected = own >= 0 && connect_in(own, connection);
    if (!is_connected && (errno == ENOENT || errno == ECONNREFUSED || errno == ENAMETOOLONG))
        return error_set(error, ERROR_NO_SUCH_RUN,
                         "no detached run is kept as '%.200s'; usher ps shows those that are",
                         run ? run : id);
    if (!is_connected)
        return error_set(error, ERROR_SYSTEM, "cannot reach the run: %m; check ~/" IN_HOME);
    if (!peer_is_caller(*connection))
        return error_set(error, ERROR_NOT_ALLOWED,
                         "the run is another account's; attach as the one that started it");
    return true;
}

int folder_accept(const struct folder *folder) {
    int connection = accept4(folder->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (connection < 0 || peer_is_caller(connection))
        return connection;
    close(connection);
    return -1;
}

// Not O_TMPFILE, which NFS lacks.
int folder_make_file(const struct folder *folder) {
    int file = openat(folder->own, NEW_FILE, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file >= 0)
        unlinkat(folder->own, NEW_FILE, 0);
    return file;
}
