#!/usr/bin/env bash
# Makes a minimal Debian of this machine's release, with usher's run-time libraries. The tests
# unpack it, since their world has no network.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"
image=$top/tests/.cache/debian.tar
[ ! -f "$image" ] || exit 0

echo "Making a Debian root file system"
as_owner mkdir -p "${image%/*}"
release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
unshare --mount mmdebstrap --quiet --mode=root --variant=apt --format=tar \
    --include=passwd,libpam-runtime,libcap-ng0,libseccomp2,libjansson4,procps,tzdata \
    "$release" "$image.part"
mv "$image.part" "$image"
