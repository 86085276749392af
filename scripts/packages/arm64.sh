#!/usr/bin/env bash
# Unpacks Debian's arm64 libraries into a sysroot for the cross-build. This host gains no
# architecture, and nothing in the sysroot is run.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"
sysroot=$top/tests/.cache/arm64
[ ! -d "$sysroot" ] || exit 0

echo "Unpacking arm64 libraries"
as_owner mkdir -p "${sysroot%/*}"
rm -rf "$sysroot.part"
release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
unshare --mount mmdebstrap --quiet --mode=root --variant=extract --architectures=arm64 \
    --include=libc6-dev,libcap-ng-dev,libseccomp-dev,libpam0g-dev,libjansson-dev,nettle-dev \
    --include=libbrotli-dev,libcmocka-dev "$release" "$sysroot.part"
rm -r "${sysroot:?}.part/dev"

# An absolute link would lead to this host's libraries.
find "$sysroot.part" -type l -lname '/*' | while read -r link; do
    ln --symbolic --force --no-dereference --relative "$sysroot.part$(readlink "$link")" "$link"
done
mv "$sysroot.part" "$sysroot"
