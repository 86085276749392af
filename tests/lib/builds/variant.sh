# shellcheck shell=bash disable=SC2154 # scripts/common.sh comes first
# Sourced by the scripts that build usher in another way.

# Configures a build in the folder $1, unless it has one. The other arguments go to configure.
configure_variant() (
    [ -f "$top/configure" ] || as_owner autoreconf --install "$top" 2>&1 | sed '/: installing /d'
    as_owner mkdir -p "$1"
    cd "$1" || exit
    shift
    [ -f Makefile ] || as_owner "$(realpath --relative-to=. "$top")/configure" --quiet \
        --prefix=/usr --sysconfdir=/etc --localstatedir=/var --enable-werror "$@"
)
