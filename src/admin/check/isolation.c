#include "admin/check/isolation.h"

#include "admin/check/broker_services.h"
#include "admin/directory.h"
#include "admin/index.h"
#include "admin/members.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/policy/decide.h"
#include "lib/policy/suspension.h"
#include "lib/runs/capable.h"

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>

// Members' names, by what the policy wants for them.
struct sorted {
    struct list on_host, asked;
    struct list with_login, with_cron, lingering; // of those whose network is listed
};

static bool has_file(const char *folder, const struct account *member) {
    AUTO_FREE char *path = text_format("%s/%s", folder, member->name);
    return file_exists(path);
}

static void sort_listed(const struct account *member, struct sorted *sorted) {
    const char *shell = basename(member->shell);
    if (!text_is(shell, "nologin") && !text_is(shell, "false"))
        list_add(&sorted->with_login, member->name);
    if (has_file("/var/spool/cron/crontabs", member) || has_file("/var/spool/cron", member))
        list_add(&sorted->with_cron, member->name);
    if (has_file("/var/lib/systemd/linger", member))
        list_add(&sorted->lingering, member->name);
}

// For each name, the first section that sets each of the two keys which choose a network. Through
// the directory, since decide_protection would read the account files again for every member.
static void index_sections(const struct policy *policy, struct index *networks,
                           struct index *brokers) {
    for (struct rule *section = policy->protects; section; section = section->next) {
        AUTO_LIST struct list names = {0};
        struct error error;
        if (!members_expand_all(&section->members, &names, &error))
            continue; // rules_check says that lookups fail
        for (size_t i = 0; i < names.count; i++) {
            if (!index_get(networks, names.items[i]))
                *index_slot(networks, names.items[i]) = section->protection.network;
            if (!index_get(brokers, names.items[i]))
                *index_slot(brokers, names.items[i]) = section->protection.broker;
        }
    }
}

static void sort_member(const char *name, const struct protection *protection,
                        struct sorted *sorted) {
    const struct account *member;
    struct error error;
    if (!directory_find_account(name, &member, &error) || !member)
        return;
    if (!suspension_check(member->uid, name, &error))
        return;
    struct isolation wanted = decide_isolation(protection);
    if (wanted.network == NETWORK_HOST)
        list_add(&sorted->on_host, name);
    else if (wanted.network_is_asked)
        list_add(&sorted->asked, name);
    if (wanted.network == NETWORK_LISTED)
        sort_listed(member, sorted);
}

static void sort_members(const struct policy *policy, const struct list *members,
                         struct sorted *sorted) {
    static struct index networks, brokers;
    index_sections(policy, &networks, &brokers);
    for (size_t i = 0; i < members->count; i++) {
        const char *name = members->items[i];
        const struct protection protection = {.network = index_get(&networks, name),
                                              .broker = index_get(&brokers, name)};
        sort_member(name, &protection, sorted);
    }
}

// Only root can try. For anyone else, the capabilities that usher-root would get tell most cases.
static bool kernel_forbids(int namespace) {
    int status;
    if (geteuid() != 0)
        return false;
    pid_t child = fork();
    if (child == 0)
        _exit(unshare(namespace) != 0 && errno == EPERM);
    if (child < 0 || waitpid(child, &status, 0) != child)
        return false;
    return WIFEXITED(status) && WEXITSTATUS(status) == 1;
}

// Only root gets an answer.
static bool firewall_is_loaded(void) {
    static char *const argv[] = {"/usr/sbin/nft", "list", "table", "inet", "usher", NULL};
    posix_spawn_file_actions_t quiet;
    int status = -1;
    pid_t pid;
    posix_spawn_file_actions_init(&quiet);
    posix_spawn_file_actions_addopen(&quiet, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&quiet, STDOUT_FILENO, STDERR_FILENO);
    if (posix_spawn(&pid, argv[0], &quiet, NULL, argv, (char *[]){NULL}) == 0)
        waitpid(pid, &status, 0);
    posix_spawn_file_actions_destroy(&quiet);
    return status == 0;
}

static void check_forbidden_networks(const struct sorted *sorted, struct findings *findings) {
    findings_note(findings, "network namespaces are forbidden here, so members share the host's "
                            "network and reach each other's ports; grant " NETWORK_CAPABILITIES);
    if (sorted->asked.count == 0)
        return;
    AUTO_FREE char *some = findings_name_some(&sorted->asked);
    findings_error(findings,
                   "the policy asks for a network for %s, so their launches are refused here; "
                   "grant " NETWORK_CAPABILITIES ", or remove the key network",
                   some);
}

static void check_shared_ports(const struct list *on_host, struct findings *findings) {
    if (on_host->count < 2 || firewall_is_loaded())
        return;
    AUTO_FREE char *some = findings_name_some(on_host);
    findings_note(findings,
                  "%s have the host's network, and reach each other's ports unless usher's "
                  "firewall is loaded; set network in [protect], or load it",
                  some);
}

static void note_way_round(const struct list *members, const char *way, const char *remedy,
                           struct findings *findings) {
    if (members->count == 0)
        return;
    AUTO_FREE char *some = findings_name_some(members);
    findings_note(findings, "network = listed does not hold for %s, which is open to %s; %s", way,
                  some, remedy);
}

static void check_ways_round(const struct sorted *sorted, struct findings *findings) {
    note_way_round(&sorted->with_login, "a login", "make their shell nologin, or bar them in sshd",
                   findings);
    note_way_round(&sorted->with_cron, "cron", "remove their crontab", findings);
    note_way_round(&sorted->lingering, "a lingering user service", "run loginctl disable-linger",
                   findings);
}

void isolation_check(const struct policy *policy, const struct list *members,
                     struct findings *findings) {
    struct sorted sorted = {0};
    if (members->count == 0)
        return;
    sort_members(policy, members, &sorted);
    if (!capable_of_mounts() || kernel_forbids(CLONE_NEWNS))
        findings_note(findings, "mount namespaces are forbidden here, so members share /tmp and "
                                "see each other's processes; grant CAP_SYS_ADMIN");
    if (!capable_of_networks() || kernel_forbids(CLONE_NEWNET))
        check_forbidden_networks(&sorted, findings);
    else
        check_shared_ports(&sorted.on_host, findings);
    check_ways_round(&sorted, findings);
    services_check_networks(&sorted.on_host, findings);
    struct list *lists[] = {&sorted.on_host, &sorted.asked, &sorted.with_login, &sorted.with_cron,
                            &sorted.lingering};
    for (size_t i = 0; i < COUNT(lists); i++)
        list_clear(lists[i]);
}
