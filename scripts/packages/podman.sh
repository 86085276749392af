#!/usr/bin/env bash
# Gathers what a build of packaging/Containerfile would download, since the tests have no network:
# a bare Debian, the packages that the file installs on it, npm, and claude in npm's cache.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"
folder=$top/tests/.cache/containerfile
file=$top/packaging/Containerfile

# The words after each `apt-get install`, up to the end of that command.
packages=$(sed -z 's/\\\n//g' "$file" | grep -o 'no-install-recommends [^&]*' | cut -d ' ' -f 2- | xargs)
version=$(sed -n 's/^ARG CLAUDE_VERSION=//p' "$file")
claude=@anthropic-ai/claude-code-linux-$(node -p process.arch)@$version
[ "$packages $claude" != "$(cat "$folder/fetched" 2>/dev/null)" ] || exit 0

echo "Fetching what the Containerfile installs"
rm -rf "$folder"
as_owner mkdir -p "$folder"/{packages,npm}
cd "$folder"

release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
unshare --mount mmdebstrap --quiet --mode=root --variant=minbase --format=tar \
    --dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/doc/*' \
    --chrooted-customize-hook="apt-get install -qq --download-only --no-install-recommends $packages" \
    --customize-hook='sync-out /var/cache/apt/archives packages' "$release" base.tar
rm -rf packages/{lock,partial}
(cd packages && dpkg-scanpackages . >Packages 2>/dev/null)

as_owner npm install --silent --ignore-scripts --prefix npm npm@10
# Offline, npm finds a package only under the registry that it came from.
as_owner npm cache add --silent --cache npm/cache "$claude"
npm config get registry | as_owner tee npm/registry >/dev/null
echo "$packages $claude" | as_owner tee fetched >/dev/null
