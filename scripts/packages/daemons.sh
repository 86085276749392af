#!/usr/bin/env bash
# Unpacks Debian's LDAP, nginx, OpenSSH, systemd, Podman and Firefox, for the tests' world.
# Installed, they would add accounts, PAM files and daemons to this host.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

# unpack NAME PACKAGE...
unpack() (
    folder=$top/tests/.cache/$1
    shift
    [ ! -d "$folder" ] || exit 0
    echo "Unpacking $*"
    download=$(mktemp -d)
    trap 'rm -rf "$download"' EXIT
    chown _apt "$download"
    chmod 755 "$download"
    cd "$download"
    apt-get download -qq "$@" 2>/dev/null || { apt-get update -qq && apt-get download -qq "$@"; }
    as_owner mkdir -p "$folder.part"
    for package in *.deb; do
        as_owner dpkg-deb --extract "$package" "$folder.part"
    done
    mv "$folder.part" "$folder"
)

unpack ldap slapd nslcd libnss-ldapd libpam-ldapd
unpack nginx nginx
unpack openssh openssh-client openssh-server
unpack sandbox bubblewrap ripgrep socat libwrap0 libnsl2 # for a peer in the benchmarks
unpack systemd systemd libsystemd-shared
# A pattern of apt's, since these libraries' names end in a version that differs between releases.
unpack podman podman conmon crun libyajl2 golang-github-containers-{common,image} uidmap \
    '~n"^lib(subid|gpgme|assuan|devmapper|glib)[0-9][0-9.-]*(t64)?$" !~v'
unpack firefox firefox-esr \
    '~n"^lib(gtk-3-0|vpx[0-9]+|event-2.1-7|cups2|atk-bridge2.0-0)(t64)?$" !~v'
