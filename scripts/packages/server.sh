#!/usr/bin/env bash
# Makes what scripts/server boots: a Debian of this machine's release, with systemd and Debian's own
# kernel. It is made again whenever this file changes.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"
folder=$top/tests/.cache/server
! cmp -s "$0" "$folder/recipe" || exit 0
need_root
[ "$(dpkg --print-architecture)" = amd64 ] || die "the guest is made for x86-64 only; use such a host"

packages=(
    # A server.
    systemd-sysv dbus libpam-systemd udev kmod linux-image-cloud-amd64 tiny-initramfs
    acl iproute2 nftables procps quota sudo tzdata
    # What usher's packages depend on. The guest has no network to fetch it.
    libbrotli1 libcap-ng0 libjansson4 libnettle8 libseccomp2
    ca-certificates libcurl4 libmicrohttpd12 libsqlite3-0 libyajl2
    # What the tests use.
    curl git keyutils netcat-openbsd openssl python3-pexpect python3-pytest strace tini tmux vim-tiny
)
release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
part=$folder.part
root=$part/root

bootstrap() {
    unshare --mount mmdebstrap --quiet --mode=root "$@"
}

# The agent comes from the checkout, on the second disk, so a change to it needs no new image.
add_agent() {
    mkdir "$root/usr/src/usher"
    cat >"$root/etc/systemd/system/guest-agent.service" <<'UNIT'
[Unit]
Description=Runs the commands that the host sends

[Service]
Type=idle
ExecStartPre=mount -o ro /dev/vdb /usr/src/usher
ExecStart=python3 /usr/src/usher/tests/lib/guest_agent.py
OOMPolicy=continue
TasksMax=infinity

[Install]
WantedBy=multi-user.target
UNIT
    chroot "$root" systemctl --quiet enable guest-agent.service
}

configure() {
    echo server >"$root/etc/hostname"
    printf '127.0.0.1 localhost server\n::1 localhost\n' >"$root/etc/hosts"
    : >"$root/etc/resolv.conf"
    # Logins would take the consoles, and timers would take an emulated processor's time.
    chroot "$root" systemctl --quiet mask serial-getty@.service getty@.service timers.target \
        getty-static.service e2scrub_reap.service
    chroot "$root" systemd-machine-id-setup 2>/dev/null
}

make_disk() {
    local kernel
    kernel=$(ls "$root/lib/modules")
    chroot "$root" mktirfs -o /initrd -m no -M no \
        --include-modules=virtio_pci,virtio_blk,virtio_console "$kernel"
    mv "$root/initrd" "$part/initrd"
    cp "$root/boot/vmlinuz-$kernel" "$part/kernel"
    mkfs.ext4 -q -E lazy_itable_init=0 -d "$root" "$part/disk" 4G >/dev/null
    rm -rf --one-file-system "$root"
}

echo "Making a Debian server to boot"
as_owner mkdir -p "${folder%/*}"
rm -rf --one-file-system "$part"
mkdir "$part"
# qemu is only unpacked: installed, one of its libraries would add a group to this host.
bootstrap --variant=extract --include=qemu-system-x86 "$release" "$part/qemu"
bootstrap --variant=apt --include="${packages[*]}" "$release" "$root"
add_agent
configure
make_disk
cp "$0" "$part/recipe"
chmod -R a+rX "$part"
rm -rf "$folder"
mv "$part" "$folder"
