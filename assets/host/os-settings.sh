#!/bin/bash
# Applies Kubewright's OS settings at each boot, before the runtime starts. With "undo", closes the firewall again.
set -euo pipefail
. /etc/kubewright/os.env

# An opening is a port, such as 179/tcp, or the number of an IP protocol.
opening() { if [[ $1 == */* ]]; then echo "port=$1"; else echo "protocol=$1"; fi; }

firewall() {
  systemctl -q is-active firewalld || return 0
  local verb=$1 scope range port
  for scope in "" --permanent; do
    for port in $FIREWALL_PORTS; do firewall-cmd -q $scope "--$verb-$(opening "$port")"; done
    for range in $FIREWALL_RANGES; do firewall-cmd -q $scope --zone=trusted "--$verb-source=$range"; done
  done
}

opened=/var/lib/kubewright/firewall
if [ "${1-}" = undo ]; then
  [ -f $opened ] || exit 0
  FIREWALL_PORTS=$(sed -n 's/^port //p' $opened) FIREWALL_RANGES=$(sed -n 's/^range //p' $opened) firewall remove
  exit
fi

while read -r module; do
  # A module that is built in cannot be loaded; the sysctls and the runtime show whether one is really missing.
  [ -d "/sys/module/$module" ] || modprobe "$module" || echo "module $module was not loaded"
done </etc/modules-load.d/kubewright.conf

while IFS='=' read -r key value; do
  [ "$(sysctl -n "$key")" = "$value" ] || sysctl -q -w "$key=$value"
done </etc/sysctl.d/90-kubewright.conf

if [ "$SWAP" = disable ] && [ "$(wc -l </proc/swaps)" -gt 1 ]; then
  swapoff -a || true
  [ "$(wc -l </proc/swaps)" -le 1 ] || { echo "Swap is on, and swapoff could not turn it off." && exit 1; }
fi

if grep -qs 1 /sys/fs/selinux/enforce; then
  # Under the stock policy HAProxy may use only web ports.
  if [ "$SELINUX" = permissive ]; then setenforce 0; else setsebool haproxy_connect_any 1 || true; fi
fi

if [ -f /etc/NetworkManager/conf.d/kubewright-calico.conf ] && systemctl -q is-active NetworkManager; then
  systemctl --no-block reload NetworkManager
fi

if [ -n "$FIREWALL_PORTS" ] && systemctl -q is-active firewalld; then
  # Only what was closed before is noted, so that a reset closes nothing of the administrator's.
  for port in $FIREWALL_PORTS; do firewall-cmd -q --permanent "--query-$(opening "$port")" || echo "port $port" >>$opened; done
  for range in $FIREWALL_RANGES; do
    firewall-cmd -q --permanent --zone=trusted "--query-source=$range" || echo "range $range" >>$opened
  done
  firewall add
fi
