#!/usr/bin/env bash
# Fetches the CLIs with the guide's own npm commands. The tests run the rest of the guide, in their
# world, which has no network.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"
folder=$top/tests/.cache/harnesses
commands=$(grep '^npm install ' "$top/docs/harnesses.md")
[ "$commands" != "$(cat "$folder/fetched" 2>/dev/null)" ] || exit 0

echo "Fetching the harnesses from npm"
as_owner mkdir -p "$folder"
cd "$folder"
as_owner env npm_config_audit=false npm_config_fund=false sh -ec "$commands" >/dev/null
echo "$commands" | as_owner tee fetched >/dev/null
