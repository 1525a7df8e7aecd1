#!/bin/busybox sh
# The first process of a virtual machine. The kernel's command line sets lab_address and lab_gateway.
# shellcheck disable=SC2154
set -e
export PATH=/bin
busybox mount -t devtmpfs dev /dev
for module in /modules/*; do busybox insmod "$module"; done
busybox mount -t ext4 /dev/vda /root

# The second disk is an archive of the host's identity. The mark comes last, in case the power fails.
if [ ! -e /root/var/lib/lab-identity ]; then
  busybox tar -xf /dev/vdb -C /root
  busybox sync
  : > /root/var/lib/lab-identity
fi

busybox ip address add "$lab_address" dev eth0
busybox ip link set eth0 up
busybox ip route add default via "$lab_gateway"

busybox mount -o move /dev /root/dev
exec busybox switch_root /root /sbin/init
