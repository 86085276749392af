#!/usr/bin/env bash
# Fetches the CLIs with the guide's own npm commands, into a global prefix of their own. The tests
# run the rest of the guide in their world, which has no network.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"
prefix=$top/tests/.cache/npm
commands=$(grep '^npm install ' "$top/docs/install.md")
[ "$commands" != "$(cat "$prefix/fetched" 2>/dev/null)" ] || exit 0

echo "Fetching the harnesses from npm"
rm -rf "$prefix"
as_owner mkdir -p "$prefix"
as_owner env npm_config_prefix="$prefix" npm_config_audit=false npm_config_fund=false \
    sh -ec "$commands" >/dev/null
echo "$commands" | as_owner tee "$prefix/fetched" >/dev/null
