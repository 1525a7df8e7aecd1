# An mmdebstrap hook that gives a virtual machine its kernel, and an initramfs that only finds the disk and network.
# Usage: vm-image.sh ROOT OUTPUT BUSYBOX INIT
set -eu
root=$1
output=$2
busybox=$3
init=$4
export APT_CONFIG=$MMDEBSTRAP_APT_CONFIG

# QEMU loads the kernel itself. Installing the package would bring a large initramfs, which is slow to run.
kernel=$(apt-cache depends linux-image-cloud-amd64 | grep -o -m 1 'linux-image-[0-9].*')
apt-get install --yes --download-only "$kernel"
dpkg-deb --fsys-tarfile "$root/var/cache/apt/archives/${kernel}_"*.deb | tar -x --keep-directory-symlink -C "$root"
release=${kernel#linux-image-}
chroot "$root" depmod "$release"
mv "$root/boot/vmlinuz-$release" "$output/vmlinuz"

initramfs=$output/initramfs
mkdir -p "$initramfs/bin" "$initramfs/modules" "$initramfs/dev" "$initramfs/root"
cp "$busybox" "$initramfs/bin/busybox"
install -m 755 "$init" "$initramfs/init"
modules=$(chroot "$root" modprobe --set-version "$release" --show-depends --all virtio_pci virtio_blk virtio_net crc32c_generic ext4)
number=10
for module in $(echo "$modules" | awk '$1 == "insmod" && !seen[$2]++ { print $2 }'); do
  number=$((number + 1))
  "$busybox" xzcat "$root$module" > "$initramfs/modules/$number-$(basename "$module" .xz)"
done
(cd "$initramfs" && find . | "$busybox" cpio -o -H newc > "$output/initrd")
rm -r "$initramfs"

echo '/dev/vda / ext4 defaults 0 0' > "$root/etc/fstab"

# These would take most of the first boot under emulation, only to find their work done.
for unit in ldconfig.service systemd-hwdb-update.service systemd-journal-catalog-update.service \
  systemd-firstboot.service sshd-keygen.service serial-getty@.service; do
  ln -sf /dev/null "$root/etc/systemd/system/$unit"
done
mkdir -p "$root/etc/systemd/system-generators"
for generator in ssh gpt-auto getty hibernate-resume tpm2 sysv rc-local debug run system-update; do
  ln -sf /dev/null "$root/etc/systemd/system-generators/systemd-$generator-generator"
done
