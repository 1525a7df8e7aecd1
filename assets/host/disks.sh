#!/bin/bash
# Mounts the data disks, and formats those that are blank. With "known", only those that have been mounted before.
set -euo pipefail
known=/var/lib/kubewright/disks
EDGE=$((16 << 20))

fail() { echo "error: $1" >&2 && exit 1; }

# Azure's images name a disk by its LUN: in the first place for SCSI, in the second for NVMe.
device_of() {
  local path deadline=$((SECONDS + 30))
  while [ $SECONDS -lt $deadline ]; do
    for path in "/dev/disk/azure/scsi1/lun$1" "/dev/disk/azure/data/by-lun/$1"; do
      [ ! -e "$path" ] || { readlink -f "$path" && return; }
    done
    sleep 0.2
  done
  fail "no disk is attached at LUN $1"
}

# No signature that blkid knows, and only zeros at both ends, where those that it does not know would be.
is_blank() {
  local status=0 size
  blkid -p "$1" >/dev/null || status=$?
  [ $status -eq 2 ] || return 1
  if [ -b "$1" ]; then size=$(blockdev --getsize64 "$1"); else size=$(stat -c %s "$1"); fi
  [ "$size" -ge $EDGE ] && cmp -s -n $EDGE "$1" /dev/zero && cmp -s -n $EDGE -i $((size - EDGE)):0 "$1" /dev/zero
}

mount_disk() {
  local lun=$1 folder=$2 label=kubewright-$1 device
  device=$(device_of "$lun")
  ! findmnt -n -S "$device" -M "$folder" >/dev/null || return 0
  ! mountpoint -q "$folder" || fail "something else is mounted at $folder"
  [ ! -d "$folder" ] || [ -z "$(ls -A "$folder")" ] || fail "$folder holds files, which the disk at LUN $lun would hide"
  if [ "$(blkid -p -s LABEL -o value "$device")" != "$label" ]; then
    is_blank "$device" || fail "the disk at LUN $lun holds data, and was left as it is"
    mkfs.ext4 -q -L "$label" "$device" </dev/null
  fi
  mkdir -p "$folder"
  mount -t ext4 "$device" "$folder"
  # kubeadm refuses a folder for etcd that is not empty; fsck makes this one again when it needs it.
  [ ! -d "$folder/lost+found" ] || rmdir --ignore-fail-on-non-empty "$folder/lost+found"
}

while read -r lun folder; do
  if grep -qsFx "$lun $folder" $known; then
    mount_disk "$lun" "$folder"
  elif [ "${1-}" != known ]; then
    mount_disk "$lun" "$folder"
    echo "$lun $folder" >>$known
  fi
done </etc/kubewright/disks
