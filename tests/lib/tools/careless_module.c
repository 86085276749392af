// An NSS and PAM module in one that does what a careless one might, inside usher-root: it leaves
// root's files open, asks for a password, or hangs. It also notes the state that it was called in.
#include <errno.h>
#include <fcntl.h>
#include <nss.h>
#include <security/pam_ext.h>
#include <security/pam_modules.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ROOTS_FILE "/etc/shadow"
#define NOTES "/run/module-notes"

__attribute__((destructor)) static void note_exit(void) {
    if (strcmp(program_invocation_short_name, "usher-root") == 0)
        dprintf(open("/run/module-destructor", O_WRONLY), "ran");
}

enum nss_status _nss_careless_getpwnam_r(const char *name) {
    while (strcmp(name, "hanging") == 0)
        pause();
    open(ROOTS_FILE, O_RDONLY);
    return NSS_STATUS_NOTFOUND;
}

int pam_sm_acct_mgmt(pam_handle_t *pamh, int flags, int argc, const char **argv) {
    char *password;
    char cwd[64];
    (void)flags;
    if (argc > 0 && strcmp(*argv, "ask") == 0)
        return pam_prompt(pamh, PAM_PROMPT_ECHO_OFF, &password, "Password:");
    while (argc > 0 && strcmp(*argv, "hang") == 0)
        pause();
    open(ROOTS_FILE, O_RDONLY);
    FILE *notes = fopen(NOTES, "w");
    if (!notes)
        return PAM_SYSTEM_ERR;
    fprintf(notes, "uid=%u gid=%u umask=%o cwd=%s variables=%s", getuid(), getgid(), umask(022),
            getcwd(cwd, sizeof cwd), environ && *environ ? "some" : "none");
    return fclose(notes) == 0 ? PAM_SUCCESS : PAM_SYSTEM_ERR;
}
