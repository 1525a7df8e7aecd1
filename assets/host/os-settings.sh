# Applies Kubewright's OS settings at each boot, before the runtime starts. It follows systemd.sh and firewalld.sh in
# one file. With "swap" it only turns swap off, and with "undo" it closes the firewall again.
set -euo pipefail
WAIT=300
. /etc/kubewright/os.env

swap_is_on() { [ "$(wc -l </proc/swaps)" -gt 1 ]; }

turn_swap_off() {
  [ "$SWAP" = disable ] && swap_is_on || return 0
  # A service may add swap while swapoff runs.
  swapoff -a || true
  ! swap_is_on || swapoff -a || true
  ! swap_is_on || { echo "Swap is on, and swapoff could not turn it off." && return 1; }
}

case ${1-} in
  swap) turn_swap_off; exit ;;
  undo) close_firewall; exit ;;
esac

while read -r module; do
  # A module that is built in cannot be loaded; the sysctls and the runtime show whether one is really missing.
  [ -d "/sys/module/$module" ] || modprobe "$module" || echo "module $module was not loaded"
done </etc/modules-load.d/kubewright.conf

while IFS='=' read -r key value; do
  [ "$(sysctl -n "$key")" = "$value" ] || sysctl -q -w "$key=$value"
done </etc/sysctl.d/90-kubewright.conf

turn_swap_off

if [ "$SELINUX" = permissive ]; then
  ! grep -qs 1 /sys/fs/selinux/enforce || setenforce 0
elif [ -e /sys/fs/selinux/enforce ]; then
  # Under the stock policy HAProxy may use only web ports. A permissive host may be made enforcing at any time.
  setsebool haproxy_connect_any 1 || true
fi

if [ -f /etc/NetworkManager/conf.d/kubewright-calico.conf ] && systemctl -q is-active NetworkManager; then
  systemctl --no-block reload NetworkManager
fi

if [ -n "$FIREWALL_PORTS" ] && systemctl -q is-active firewalld; then open_firewall; fi
