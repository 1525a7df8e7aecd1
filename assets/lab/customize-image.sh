# An mmdebstrap hook that turns a Debian tree into the image of a lab host.
# Usage: customize-image.sh ROOT REPOSITORY PACKAGE...
set -eu
root=$1
repository=$2
shift 2

# A flat apt repository of the packages named, and of those dependencies that the image lacks.
rm -f "$root"/var/cache/apt/archives/*.deb
APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get install --yes --download-only "$@"
mkdir -p "$repository"
for package in "$root"/var/cache/apt/archives/*.deb; do
  # apt writes the colon of an epoch as %3a, which a URL would have to escape again.
  mv "$package" "$repository/$(basename "$package" | tr % _)"
done
(
  cd "$repository"
  apt-ftparchive packages . > Packages
  release=$(apt-ftparchive release .)
  echo "$release" > Release
)
echo 'APT::Install-Recommends "false"; Acquire::Languages "none";' > "$root/etc/apt/apt.conf.d/50lab"

# These units wake up for nothing, or work on the machine's disk.
for unit in \
  getty.target console-getty.service getty-static.service e2scrub_reap.service e2scrub_all.timer fstrim.timer \
  apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer man-db.timer systemd-tmpfiles-clean.timer; do
  ln -sf /dev/null "$root/etc/systemd/system/$unit"
done

# Each host gets keys of its own. The lab's client key opens every account.
rm -f "$root"/etc/ssh/ssh_host_*
cat > "$root/etc/ssh/sshd_config.d/lab.conf" << 'END'
HostKey /etc/ssh/ssh_host_ed25519_key
AuthorizedKeysFile .ssh/authorized_keys /etc/ssh/lab_authorized_keys
PasswordAuthentication no
END
chroot "$root" useradd --create-home --shell /bin/bash --password '*' ops
echo 'ops ALL=(ALL) NOPASSWD: ALL' > "$root/etc/sudoers.d/ops"
chmod 440 "$root/etc/sudoers.d/ops"
