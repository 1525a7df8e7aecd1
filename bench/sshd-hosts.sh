#!/bin/bash
# Runs COUNT hosts and a bastion, each a real sshd with default limits in a network namespace of its own, until
# standard input closes. It must be the first process of new pid, mount and network namespaces, and all ends with it.
# Usage: sshd-hosts.sh FOLDER IMAGE COUNT
set -euo pipefail
cd "$1"
image=$2 count=$3

# This namespace is 10.214.0.1, the bastion 10.214.0.2, and the hosts start at 10.214.1.1.
ip -batch - <<'EOF'
link set lo up
link add switch type bridge
address add 10.214.0.1/16 dev switch
link set switch up
EOF

# The lab's Debian, without starting its systemd: the probe only looks for the folder.
mkdir root files work
mount -t overlay overlay -o "lowerdir=$image,upperdir=files,workdir=work,volatile,index=off" root
mount -t proc proc root/proc
mount --rbind /dev root/dev
mkdir -p root/run/{sshd,systemd/system}
ssh-keygen -q -t ed25519 -N '' -f key
ssh-keygen -q -t ed25519 -N '' -f root/etc/ssh/ssh_host_ed25519_key
cp key.pub root/etc/ssh/lab_authorized_keys
echo "10.214.* $(<root/etc/ssh/ssh_host_ed25519_key.pub)" >known_hosts
rm -f root/etc/resolv.conf
echo 'nameserver 10.214.0.1' >root/etc/resolv.conf
cat >ssh_config <<EOF
User root
IdentityFile "$PWD/key"
IdentitiesOnly yes
UserKnownHostsFile "$PWD/known_hosts"
StrictHostKeyChecking yes
EOF

boot() {
  ip link add eth0 type veth peer name "port$2" netns 1
  nsenter --net=/proc/1/ns/net ip link set "port$2" master switch up
  printf '%s\n' "address add $1/16 dev eth0" 'link set eth0 up' 'route add default via 10.214.0.1' | ip -batch -
  printf '%032x\n' $(($2 + 1)) >"id$2"
  mount --bind "id$2" root/etc/machine-id
  # Without -D it returns once it listens.
  chroot root /usr/sbin/sshd -E /sshd.log -o PidFile=none
}
export -f boot

start() { unshare --net --mount bash -ec 'boot "$@"' boot "$@" </dev/null; }

start 10.214.0.2 0
for ((n = 0; n < count; n++)); do start "10.214.$((1 + n / 250)).$((1 + n % 250))" $((n + 1)); done
until [ "$(grep -c 'Server listening on 0.0.0.0' root/sshd.log)" -gt "$count" ]; do
  [ $SECONDS -lt 120 ] || { cat root/sshd.log >&2 && exit 1; }
  sleep 0.1
done
echo ready
read -r || true
