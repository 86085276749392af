#!/usr/bin/env bash
# Makes a minimal Debian of this machine's release, with usher's run-time libraries. The tests
# unpack it, since their world has no network.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"
image=$top/tests/.cache/debian.tar
packages=passwd,libpam-runtime,libcap-ng0,libseccomp2,libjansson4,libbrotli1,procps,tzdata
[ "$packages" != "$(cat "$image.packages" 2>/dev/null)" ] || exit 0

echo "Making a Debian root file system"
as_owner mkdir -p "${image%/*}"
release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
unshare --mount mmdebstrap --quiet --mode=root --variant=apt --format=tar \
    --include="$packages" "$release" "$image.part"
mv "$image.part" "$image"
echo "$packages" | as_owner tee "$image.packages" >/dev/null
