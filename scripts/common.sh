# shellcheck shell=bash
# Sourced by the other scripts.
set -euo pipefail
umask 022

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
build=${USHER_BUILD:-$top/build}
export PATH=$top/tests/.node/bin:$PATH:/usr/sbin:/sbin

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

need_root() {
    [ "$(id -u)" = 0 ] || die "this installs packages and makes namespaces; run it with sudo"
}

# What goes into the checkout is made by the checkout's owner, not by the root that sudo gave us.
as_owner() {
    local owner
    owner=$(stat -c %U "$top")
    if [ "$(id -u)" = 0 ] && [ "$owner" != root ] && [ "$owner" != UNKNOWN ]; then
        runuser -u "$owner" -- env PATH="$PATH" "$@"
    else
        "$@"
    fi
}

# The project's files that match the patterns, whether or not git knows them yet.
project_files() {
    git -C "$top" -c safe.directory="$top" ls-files --cached --others --exclude-standard -- "$@"
}

export build
