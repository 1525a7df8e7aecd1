# The first process of a lab host. It makes the mounts under /proc that runc refuses to make, then starts systemd.

# Of the kernel's settings, only those of the network belong to the host.
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys

# Covers a kernel file with a plain one.
mkdir /run/lab
cover() {
  [ -e "$1" ] || return 0
  plain="/run/lab/${1##*/}"
  echo "$2" > "$plain"
  mount --bind "$plain" "$1"
}

# The kubelet insists on these values.
cover /proc/sys/vm/overcommit_memory 1
cover /proc/sys/vm/panic_on_oom 0
cover /proc/sys/kernel/panic 10
cover /proc/sys/kernel/panic_on_oops 1
cover /proc/sys/kernel/keys/root_maxkeys 1000000
cover /proc/sys/kernel/keys/root_maxbytes 25000000

cover /proc/sys/kernel/random/boot_id "$(cat /proc/sys/kernel/random/uuid)"
cover /sys/class/dmi/id/product_uuid "$(cat /etc/product-uuid)"

mount --make-rshared /
exec /sbin/init
