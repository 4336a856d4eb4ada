#!/bin/sh
# Process 1 of new namespaces: it furnishes ROOT, moves into it, and becomes systemd.
#
#     boot.sh ROOT [SOURCE TARGET]...
#
# Everything that comes from the real machine is mounted read-only, the kernel's settings too.
set -eu
root=$1 && shift
mount --bind "$root" "$root"
cd "$root"

lend() {
    mkdir -p ".$2"
    mount --bind -o ro "$1" ".$2"
}
while [ $# -gt 0 ]; do
    lend "$1" "$2" && shift 2
done

mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 tmpfs run
mount -t tmpfs -o mode=755 tmpfs dev
for device in null zero full random urandom tty; do
    touch "dev/$device"
    mount --bind "/dev/$device" "dev/$device"
done
mkdir dev/pts dev/shm
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin

pivot_root . mnt
umount --lazy /mnt
mount --make-rshared /
exec setpriv --bounding-set -sys_module,-sys_time,-sys_rawio,-syslog,-audit_control \
    /usr/lib/systemd/systemd --unit=multi-user.target --log-target=journal
