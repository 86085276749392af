#include "broker/trust_files.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/io.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#define FOLDER PATH_BROKER_FOLDER "/trust"
#define LARGEST_SOURCE ((size_t)16 * 1024 * 1024)
// Where Debian's family and Fedora's have the admin put a company's authority.
#define ADDED_BY_ADMIN                                                                             \
    "/{usr/local/share/ca-certificates/{,*/}*.crt,etc/pki/ca-trust/source/anchors/*}"

char *trust_files_path(pid_t back, enum trust_file file) {
    return text_format(FOLDER "/%d-%s.pem", back, file == TRUST_BUNDLE ? "bundle" : "extra");
}

// A host may have none, and then only services can be verified.
static bool add_system_bundle(int out) {
    AUTO_CLOSE int bundle = -1;
    const char *path = curl_version_info(CURLVERSION_NOW)->cainfo;
    if (path)
        bundle = open(path, O_RDONLY | O_CLOEXEC);
    if (bundle < 0)
        return true;
    ssize_t size;
    do
        size = sendfile(out, bundle, NULL, LARGEST_SOURCE);
    while (size > 0);
    return size == 0;
}

static bool add_certificates(int out, const char *path) {
    AUTO_FREE char *text = file_read(path, LARGEST_SOURCE, NULL);
    if (!text || !strstr(text, "-----BEGIN CERTIFICATE-----") || strstr(text, "PRIVATE KEY"))
        return true;
    return dprintf(out, "%s\n", text) > 0;
}

// Not the whole bundle, which every node would parse as it starts.
static bool add_admins_authorities(int out) {
    glob_t found = {0};
    bool is_written = true;
    glob(ADDED_BY_ADMIN, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; is_written && i < found.gl_pathc; i++)
        is_written = add_certificates(out, found.gl_pathv[i]);
    globfree(&found);
    return is_written;
}

static bool write_file(enum trust_file file, const char *authority) {
    AUTO_FREE char *path = trust_files_path(getpid(), file);
    AUTO_CLOSE int out = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644);
    if (out < 0 || fchmod(out, 0644) != 0 || !write_all(out, authority, strlen(authority)))
        return false;
    return file == TRUST_BUNDLE ? add_system_bundle(out) : add_admins_authorities(out);
}

// Members cannot list the folder, which would show them how many runs there are.
static bool write_files(const char *authority) {
    if (mkdir(FOLDER, 0700) != 0 && errno != EEXIST)
        return false;
    if (chmod(FOLDER, 0711) != 0)
        return false;
    return write_file(TRUST_BUNDLE, authority) && write_file(TRUST_EXTRA, authority);
}

bool trust_files_write(const char *authority, struct error *error) {
    if (write_files(authority))
        return true;
    return error_set(error, ERROR_BROKER_REFUSED,
                     "the broker cannot write in " FOLDER ": %m; ask an admin to make room there");
}

void trust_files_remove(pid_t back) {
    for (enum trust_file file = 0; file < TRUST_FILES; file++) {
        AUTO_FREE char *path = trust_files_path(back, file);
        unlink(path);
    }
}

void trust_files_sweep(void) {
    AUTO_LIST struct list names = {0};
    if (!file_list(AT_FDCWD, FOLDER, &names))
        return;
    for (size_t i = 0; i < names.count; i++) {
        pid_t back = (pid_t)strtol(names.items[i], NULL, 10);
        if (back > 0 && kill(back, 0) != 0)
            trust_files_remove(back);
    }
}
