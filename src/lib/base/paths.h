// Where things are installed. configure fixes the roots; nothing moves them at run time.
#pragma once

#define PATH_USHER BINDIR "/usher"
#define PATH_ENTER BINDIR "/usher-enter"
#define PATH_ADMIN PKGLIBEXECDIR "/usher-admin"
#define PATH_ROOT PKGLIBEXECDIR "/usher-root"
#define PATH_DRIVER PKGLIBEXECDIR "/usher-driver"
#define PATH_KEEPER PKGLIBEXECDIR "/usher-keeper"
#define PATH_CENSUS PKGLIBEXECDIR "/usher-census"
#define PATH_REGISTRY PKGLIBEXECDIR "/runs" // an empty folder: see registry.h
#define PATH_CGROUPS "/sys/fs/cgroup"
#define PATH_ACCOUNTS PKGLIBEXECDIR "/usher-accounts"

#define PATH_POLICY SYSCONFDIR "/usher/policy.conf"
#define PATH_POLICY_DIR SYSCONFDIR "/usher/policy.d"
#define PATH_PROFILES SYSCONFDIR "/usher/harness.d"
#define PATH_SECRETS SYSCONFDIR "/usher/secrets"
#define PATH_PAM_FILE SYSCONFDIR "/pam.d/usher"

#define PATH_SHIPPED_PROFILES PKGDATADIR "/harness.d"
#define PATH_PAM_DIR PKGDATADIR "/pam.d" // a link to PATH_PAM_FILE and an empty `other`
#define PATH_NO_PUSH PKGDATADIR "/no-push"
#define PATH_FIND_TEST PKGDATADIR "/find-test.sh"
#define PATH_STORE LOCALSTATEDIR "/lib/usher"
#define PATH_OWN_TMP LOCALSTATEDIR "/lib/usher-tmp" // see lib/runs/own_tmp.h

// What usher-accounts keeps: see lib/policy/roster.h.
#define PATH_ROSTER LOCALSTATEDIR "/lib/usher-accounts"
#define PATH_MADE_MEMBERS PATH_ROSTER "/members"   // a record for each name
#define PATH_MADE_PROJECTS PATH_ROSTER "/projects" // the same
#define PATH_USED_IDS PATH_ROSTER "/ids"           // an empty file for each uid or gid
#define PATH_SUSPENDED PATH_ROSTER "/suspended"    // a record for each uid; anyone may look one up
#define PATH_PROJECT_LINKS PATH_ROSTER "/folders"  // a link for each gid; the same

#define PATH_BROKER_CONFIG SYSCONFDIR "/usher/broker.conf"
#define PATH_BROKER_FOLDER "/run/usher-broker"
#define PATH_BROKER_SOCKET PATH_BROKER_FOLDER "/socket"
#define PATH_BROKER_STATE LOCALSTATEDIR "/lib/usher-broker"
#define PATH_MEMBER_KEYS PATH_BROKER_STATE "/keys"
#define PATH_LEDGER PATH_BROKER_STATE "/ledger.db"

#define PATH_BINARIES_IN_HOME "/.local/share/usher"
#define PATH_WRAPPERS_IN_HOME "/.local/bin"
#define PATH_TMP_IN_HOME "/.cache/usher/tmp"
#define PATH_GIT_CONFIG_IN_HOME "/.cache/usher/gitconfig"
