#!/usr/bin/env bash
# Unpacks Debian's sshd into the build folder. Installed, it would start listening on this host.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

[ ! -x "$build/sshd/usr/sbin/sshd" ] || exit 0
echo "Unpacking openssh-server"
as_owner mkdir -p "$build"
download=$(mktemp -d)
trap 'rm -rf "$download"' EXIT
chown _apt "$download"
chmod 755 "$download"
cd "$download"
apt-get download -qq openssh-server 2>/dev/null ||
    { apt-get update -qq && apt-get download -qq openssh-server; }
as_owner dpkg-deb --extract openssh-server_*.deb "$build/sshd"
