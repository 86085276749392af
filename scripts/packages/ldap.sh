#!/usr/bin/env bash
# Installing these would add accounts and change this machine's NSS and PAM. So they are only
# downloaded, and the test unpacks them in its world.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"
folder=$top/tests/.cache/ldap
[ ! -d "$folder" ] || exit 0

as_owner mkdir -p "$folder.part"
cd "$folder.part"
download() {
    as_owner apt-get download -qq -o APT::Sandbox::User=root slapd nslcd libnss-ldapd libpam-ldapd
}
download || { apt-get update -qq && download; }
mv "$folder.part" "$folder"
