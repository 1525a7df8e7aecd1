#!/bin/bash

# cp3/move-backups
(
systemctl stop kubewright-backup.timer kubewright-backup.service 2>/dev/null || true
)

# cp3/move-backups
(
shopt -s nullglob globstar
      DIRECTORY=/var/backups/kubewright
      [ ! -f /etc/kubewright/backup/settings.env ] || . /etc/kubewright/backup/settings.env
      mapfile -t earlier < <(cat /var/lib/kubewright/backup-folders 2>/dev/null; sed -E 's#^[^ ]+ (.*)/.*#\1#' /var/lib/kubewright/last-backup 2>/dev/null)
      for folder in "$DIRECTORY" /var/backups/kubewright /var/backups/kubewright "${earlier[@]}"; do
        printf '%s
' "$folder"/shop-one-cp3-????????T??????Z*.backup "$folder"/removed/**/shop-one-*.{backup,tar}
      done
      printf '%s
' /var/lib/etcd/before-restore-*
)

# cp3/retire
(
kw_membership leaving
kw_stop_pods kube-apiserver
)

# cp3/reset
(
# Takes away what Kubewright and Kubernetes put on the host, then checks that it is gone. The record goes last, so
# a reset that stops half-way can be run again.
[ -f $records/host.json ] || exit 0
kw_membership resetting
existed() { grep -qsFx -- "$1" $records/baseline; }
owned() { [ -f "$records/components/$1" ]; }
left=()

remove_directory() {
  kw_empty "$1"
  existed "$1" || mountpoint -q "$1" || rmdir --ignore-fail-on-non-empty "$1" 2>/dev/null || true
}

chains='KUBE-|KUBEWRIGHT-|cali-|FLANNEL-|(OLD_)?CILIUM_|WEAVE'
tables='kube-proxy|kube-network-policies|calico.*|flannel-ipv[46]'
# Podman's networks use the same chains and tables of the CNI plugins.
grep -qs '^/etc/cni/net.d/' $records/baseline || chains+='|CNI-' tables+='|cni_.*'

remove_rules() {
  local program rules
  for program in ip{,6}tables-{nft,legacy}; do
    command -v $program-save >/dev/null || continue
    rules=$($program-save 2>/dev/null | grep -E "^(\*|COMMIT|:($chains))|^-A .*(-[jg] ($chains)|--comment \"?cali:)" | grep -Ev "^-A ($chains)" || true)
    grep -q '^[:-]' <<<"$rules" || continue
    # Declaring a chain empties it; it can be deleted once nothing jumps to it.
    awk '/^:/ { chains = chains "-X " substr($1, 2) "\n" } /^COMMIT/ { printf "%s", chains; chains = "" } { sub(/^-A /, "-D "); print }' \
      <<<"$rules" | $program-restore -w --noflush
    ! $program-save 2>/dev/null | grep -E "^:($chains)" >/dev/null || left+=("$program chains")
  done
  if command -v nft >/dev/null; then
    while read -r _ family name; do
      [[ ! $name =~ ^($tables)$ ]] || nft delete table "$family" "$name" || left+=("nftables table $name")
    done < <(nft list tables 2>/dev/null)
  fi
  if command -v ipset >/dev/null; then
    for name in $(ipset list -n | grep -E '^(KUBE-|inet6:KUBE-|kube-router-|cali|cilium_|weave-)' || true); do ipset destroy "$name" || left+=("ipset $name"); done
  fi
}

# BIRD is told to leave its routes when it stops. Its socket shows that Calico ran it, and not the administrator.
remove_bgp_routes() {
  compgen -G '/run/calico/bird*.ctl' >/dev/null || return 0
  if ! grep -qsx 'bird6\?' /proc/[0-9]*/comm; then
    for family in -4 -6; do ip $family route flush proto 12 2>/dev/null || true; done
  fi
  # The kernel makes tunl0 with its module, and does not let it be deleted.
  [ ! -e /sys/class/net/tunl0 ] || { ip address flush dev tunl0 && ip link set tunl0 down; } || left+=("interface tunl0")
}

remove_bpf_state() {
  rm -rf /sys/fs/bpf/calico /sys/fs/bpf/tc/globals/cali_* 2>/dev/null || true
  # Where systemd has not mounted this file system, Calico does, and gives the path as its source.
  [ "$(findmnt -n -o SOURCE /sys/fs/bpf)" != /sys/fs/bpf ] || umount /sys/fs/bpf || left+=("mount /sys/fs/bpf")
}

remove_network() {
  local path link
  for path in /run/netns/cni-*; do
    [ ! -e "$path" ] || existed "$path" || ip netns delete "${path##*/}"
  done
  for path in /sys/class/net/{cni0,kube-{ipvs0,bridge,dummy-if},nodelocaldns,cali*,*.calico,*.cali,flannel[.-]*,cilium_*,lxc_health}; do
    link=${path##*/}
    # One end of a pair goes with the other, also while this runs.
    [ ! -e "$path" ] || existed "$path" || ip link delete "$link" || [ ! -e "$path" ] || left+=("interface $link")
  done
  remove_bgp_routes
  remove_bpf_state
  # 107 is the bridge network's protocol, and 80 is Calico's.
  for family in -4 -6; do for protocol in 107 80; do ip $family route flush proto $protocol 2>/dev/null || true; done; done
  remove_rules
}

# Containers and images that someone else has in our containerd.
guests() {
  local space
  find /{run,var/lib}/containerd/io.containerd.runtime.v2.task -mindepth 2 -maxdepth 2 ! -path '*/k8s.io/*' 2>/dev/null || true
  owned containerd && systemctl -q is-active containerd.service || return 0
  for space in $(timeout 10 ctr namespaces ls -q); do
    [ "$space" = k8s.io ] || { ctr -n "$space" containers ls -q && ctr -n "$space" images ls -q; }
  done
}

keep_runtime() {
  local kind path target ids
  echo "notice containerd stays, because it holds containers or images that are not Kubernetes's."
  ids=$(ctr -n k8s.io containers ls -q)
  [ -z "$ids" ] || ctr -n k8s.io containers delete $ids || true
  while read -r kind path target; do
    [ "$kind" != link ] || { cp "$target" "$path.new" && mv -fT "$path.new" "$path"; }
  done <$records/components/containerd
  rm $records/components/containerd
}

if owned kubelet || owned containerd; then
  systemctl stop kubelet.service kubewright-bridge.service 2>/dev/null || true
  runtime_shared=$(guests)
  [ -n "$runtime_shared" ] || systemctl stop containerd.service 2>/dev/null || true
  kw_await kw_pods_killed || left+=("processes $(kw_pod_processes | xargs)")
  systemctl stop 'cri-containerd-*.scope' kubepods.slice 2>/dev/null || true
  rm -rf /run/systemd/system.control/kubepods*
  kw_unmount_below /var/lib/kubelet
  kw_unmount_below /run/calico
  remove_network
  remove_directory /var/lib/kubelet
  if [ -n "$runtime_shared" ]; then
    kw_unmount_below /run/containerd/io.containerd.runtime.v2.task/k8s.io
    kw_unmount_below /run/containerd/io.containerd.grpc.v1.cri
    ! owned containerd || keep_runtime
  else
    kw_unmount_below /run/containerd
    kw_unmount_below /var/lib/containerd/tmpmounts
    kw_remove containerd
    # containerd 2 listens here for plugins of the runtime.
    rm -f /run/nri/nri.sock
    rmdir /run/nri 2>/dev/null || true
    for directory in /var/lib/containerd /run/containerd /etc/containerd /opt/containerd; do remove_directory $directory; done
  fi
  kw_remove pod-network
  for directory in /etc/kubernetes/{manifests,pki} /etc/kubernetes /etc/cni/net.d /opt/cni/bin /var/lib/{cni,calico} /run/{calico,nodeagent,flannel,kubewright-ipam} \
    /var/log/{pods,containers,calico} /usr/libexec/kubernetes; do
    remove_directory $directory
  done
  for directory in /etc/cni /opt/cni /lib/modules; do existed $directory || rmdir $directory 2>/dev/null || true; done
fi

kw_remove etcd
[ ! -e $records/owns-etcd-data ] || remove_directory /var/lib/etcd
[ ! -f /etc/kubewright/os-settings.sh ] || [ ! -f /etc/kubewright/os.env ] || bash /etc/kubewright/os-settings.sh undo

units=$(cat $records/components/* 2>/dev/null | awk '$1 == "unit" { print $2 }' || true)
for list in $records/components/*; do kw_remove "${list##*/}"; done
# Calico's file for NetworkManager made these folders on a host without it.
command -v NetworkManager >/dev/null || rmdir /etc/NetworkManager{/conf.d,} 2>/dev/null || true
systemctl daemon-reload
for unit in $units; do ! systemctl -q is-active "$unit" || left+=("unit $unit"); done
for directory in /opt/kubewright /etc/kubewright; do
  remove_directory $directory
  [ -z "$(ls -A $directory 2>/dev/null | grep -vx lost+found)" ] || left+=("$directory")
done

[ ${#left[@]} -eq 0 ] || { printf '%s\n' reset-incomplete "${left[@]}" >&2 && exit 1; }
find $records -mindepth 1 -maxdepth 1 ! -name host.json ! -name membership -exec rm -rf --one-file-system {} +
rm -f $records/{host.json,membership}
rmdir $records 2>/dev/null || true
)

# cp1/api-proxy-after-removal
(
kw_begin api-proxy
kw_unit kubewright-api-proxy.service
kw_file /etc/kubewright/haproxy.cfg 644 d581f0f75efa
kw_load 
kw_systemctl reload-or-restart kubewright-api-proxy.service
kw_restarted api-proxy
kw_commit api-proxy
)
