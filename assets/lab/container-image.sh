# An mmdebstrap hook that keeps a container host off the kernel and devices that it shares with the machine.
# Usage: container-image.sh ROOT
set -eu
root=$1

for unit in \
  systemd-udevd.service systemd-sysctl.service systemd-modules-load.service systemd-binfmt.service \
  systemd-pstore.service systemd-random-seed.service systemd-journald-audit.socket kmod-static-nodes.service \
  modprobe@.service proc-sys-fs-binfmt_misc.automount proc-sys-fs-binfmt_misc.mount dev-hugepages.mount \
  sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount sys-fs-fuse-connections.mount; do
  ln -sf /dev/null "$root/etc/systemd/system/$unit"
done
mkdir -p "$root/etc/systemd/journald.conf.d"
printf '[Journal]\nReadKMsg=no\n' > "$root/etc/systemd/journald.conf.d/lab.conf"
