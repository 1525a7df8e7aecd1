# Reads everything that a plan needs from a host, and changes nothing. Prints NUL-separated names and values.
# Given: PACKAGES (an array of package names that the cluster file asks for), SCHEDULE (its backup schedule, if any).
# It follows systemd.sh.
shopt -s nullglob
records=/var/lib/kubewright
put() { printf '%s\0%s\0' "$1" "$2"; }
run() { printf '%s\0' "$1"; shift; "$@" 2>/dev/null; printf '\0'; }
content() {
  local text
  [ -f "$2" ] && [ -r "$2" ] || return 0
  IFS= read -r -d '' -n 1048576 text <"$2"
  put "$1" "$text"
}
have() { command -v "$1" >/dev/null; }

content os /etc/os-release
content memory /proc/meminfo
content status /proc/self/status
content machine-id /etc/machine-id
content product-uuid /sys/class/dmi/id/product_uuid
content swaps /proc/swaps
content resolver /etc/resolv.conf
content resolved /run/systemd/resolve/resolv.conf
content selinux /sys/fs/selinux/enforce
content kernel /proc/sys/kernel/osrelease
glibc=$(getconf GNU_LIBC_VERSION 2>/dev/null) && put glibc "$glibc"
run arch uname -m
if [ "$HOSTTYPE" = x86_64 ] && ! grep -qE '^flags.* sse4_2 .*popcnt' /proc/cpuinfo; then put lacks-x86-v2 1; fi
run cpus nproc
data=/var/lib
[ -d /var/lib/containerd ] && data=/var/lib/containerd
put data-folder $data
run free df --output=avail -k "$data" /opt
run addresses ip -o address show
run routes ip -o route show default
listening=$(ss -Hltnp 2>/dev/null)
put listening "$listening"
[ -d /run/systemd/system ] && put systemd 1
[ -f /sys/fs/cgroup/cgroup.controllers ] && put cgroup2 1
{ [ -e /proc/net/ip_vs ] || modprobe -qn ip_vs; } 2>/dev/null && put ipvs 1
# RHEL 10 keeps this module in a package that its cloud images leave out.
if have dnf && [ ! -d /proc/sys/net/bridge ] && ! modprobe -qn br_netfilter; then put missing-package "kernel-modules-extra-$(uname -r)"; fi
for name in ip ss haproxy iptables conntrack ipset nft tar openssl apt-get dnf; do have $name && put command $name; done
for name in "${PACKAGES[@]}"; do
  if have dpkg-query; then
    [ "$(dpkg-query -W -f '${db:Status-Status}' "${name%%=*}" 2>/dev/null)" = installed ]
  else
    rpm -q --quiet --whatprovides "$name"
  fi || put missing-package "$name"
done
if [ -n "$SCHEDULE" ] && have systemd-analyze && ! systemd-analyze calendar "$SCHEDULE" &>/dev/null; then put bad-schedule 1; fi

if [ -e /run/kubewright/lock ] && ! flock -n -s /run/kubewright/lock true; then content lock /run/kubewright/holder; fi
if [ -e /run/kubewright/busy ] && ! flock -n /run/kubewright/busy true; then put busy 1; fi
[ -d /var/lib/etcd/member ] && put etcd-data 1

if have firewall-cmd && systemctl -q is-active firewalld; then
  run firewalld-default firewall-cmd --get-default-zone
  zones=$(firewall-cmd --list-all-zones 2>/dev/null)
  put firewalld-zones "$zones"
  run firewalld-permanent firewall-cmd --permanent --list-all-zones
  policies=$(firewall-cmd --get-active-policies 2>/dev/null) && put firewalld-policies "$policies"
  for name in $(grep '^  sources:' <<<"$zones" | grep -o 'ipset:[^ ]*'); do
    run "firewalld-$name" firewall-cmd "--ipset=${name#*:}" --get-entries
  done
  grep -Eqsi '^\s*StrictForwardPorts\s*=\s*(yes|true)' /etc/firewalld/firewalld.conf && put firewalld-strict 1
fi
have ufw && rules=$(ufw status verbose 2>/dev/null) && [[ $rules == 'Status: active'* ]] && put ufw "$rules"

units=()
if [ -f $records/host.json ]; then
  content record $records/host.json
  content membership $records/membership
  content control-plane $records/control-plane.json
  content confirmed-control-plane $records/undo/control-plane$records/control-plane.json
  for name in renewing etcd-generation restore.json last-backup last-manual-backup backup-error; do content $name $records/$name; done
  certificates=()
  for path in /etc/kubernetes/{pki/{,etcd/}*.crt,{admin,super-admin,controller-manager,scheduler,kubelet}.conf} \
    /etc/kubewright/etcd{,-client}/*.crt /var/lib/kubelet/pki/{kubelet.crt,kubelet-{client,server}-current.pem}; do
    [ -f "$path" ] && [[ $path != *[[:space:]]* ]] && certificates+=("$path")
  done
  # The first certificate of each file, and never the key beside it.
  [ ${#certificates[@]} -eq 0 ] || run certificates awk '
    FNR == 1 { inside = 0; text = "" }
    { sub(/\r$/, "") }
    $1 == "client-certificate-data:" && !seen[FILENAME]++ { print FILENAME, $2 }
    /^-----END CERTIFICATE/ && inside && !seen[FILENAME]++ { print FILENAME, text }
    /^-----/ { inside = /^-----BEGIN CERTIFICATE/; next }
    inside { text = text $0 }
    END { for (i = 1; i < ARGC; i++) if (!(ARGV[i] in seen) && ARGV[i] !~ /[.]conf$/) print ARGV[i] }' "${certificates[@]}"
  files=()
  for list in $records/components/*; do
    name=${list##*/}
    content "component:$name" "$list"
    [ -d "$records/undo/$name" ] && put "pending:$name" written
    [ -e "$records/undo/$name/restarted" ] && put "pending:$name" restarted
    while read -r kind path target; do
      case $kind in
        file) [ -f "$path" ] && files+=("$path") ;;
        link) [ "$path" -ef "$target" ] && put "link:$path" "$target" && { [ -x "$path" ] || put finding "not-executable"$'\t'"$path"; } ;;
        copy) [ -x "$path" ] && put "link:$path" "$target" ;;
        unit) units+=("$path") ;;
      esac
    done <"$list"
  done
  if [ ${#files[@]} -gt 0 ]; then
    while read -r mode path; do
      put "mode:$path" "$mode"
      # A file that only root may read holds a secret, which stays on the host.
      if [ "$mode" = 600 ]; then run "digest:$path" sha256sum "$path"; else content "file:$path" "$path"; fi
    done < <(stat -L -c '%a %n' "${files[@]}")
  fi
  stored=(/opt/kubewright/*/*)
  if [ ${#stored[@]} -gt 0 ]; then
    while read -r stamp path; do
      [ -e "${path%/*}/.${path##*/}.$stamp" ] || continue
      # A containerd that needs a later glibc than this must make way for the static build.
      [[ $glibc =~ \ 2\.([12].|3[0-3])$ && $path == */containerd-*/* && $(ldd "$path" 2>&1) == *'not found'* ]] && continue
      put staged "$path"
    done < <(stat -c '%s.%Y %n' "${stored[@]}")
  fi
  for path in $records/manifests/*.yaml; do
    name=${path##*/}
    content "generated:${name%.yaml}" "$path"
    content "manifest:${name%.yaml}" "/etc/kubernetes/manifests/$name"
  done
  for root in /sys/fs/cgroup{,/memory}; do
    [ -d $root/kubepods ] && { [ ! -d $root/kubepods.slice ] || compgen -G "$root/kubepods/*/pod*" >/dev/null; } && put cgroupfs-pods 1
  done
  [ ! -f /etc/containerd/config.toml ] || run containerd-settings grep -viE '^\s*"?(password|auth|identitytoken|authorization)"?\s*=' /etc/containerd/config.toml
  pods=(/var/lib/kubelet/pods/*)
  put pods ${#pods[@]}
  content kubelet-generated $records/kubelet-config.yaml
  content kubelet-config /var/lib/kubelet/config.yaml
  if [ -f /etc/sysctl.d/90-kubewright.conf ]; then
    while IFS='=' read -r key value; do
      read -r -a actual 2>/dev/null < <(sysctl -n "$key" 2>/dev/null)
      read -r -a wanted <<<"$value"
      [ "${actual[*]}" = "${wanted[*]}" ] || put sysctl-drift "$key"
    done </etc/sysctl.d/90-kubewright.conf
  fi
  [ -S /run/containerd/containerd.sock ] && run images timeout 5 ctr --connect-timeout 1s -n k8s.io images ls -q
else
  for name in containerd dockerd crio; do have $name && put runtime "$(command -v $name)"; done
  for path in /run/containerd/containerd.sock /run/docker.sock /run/crio/crio.sock /var/lib/containerd/io.containerd.metadata.*; do
    [ -e "$path" ] && put runtime "$path"
  done
  for path in /etc/kubernetes/{admin.conf,kubelet.conf,kubelet.env,kubelet-config.yaml,kubelet.kubeconfig,pki/ca.crt,ssl/ca.pem} \
    /etc/kubernetes/manifests/* /var/lib/kubelet/{config.yaml,pods/*} /{etc,usr/lib}/systemd/system/kubelet.service \
    /etc/kube-lb /opt/kube/bin /etc/origin/{master,node} /etc/rancher/{k3s,rke2} /var/lib/k0s /var/snap/microk8s; do
    [ -e "$path" ] && put cluster "$path"
  done
fi
unit_states=
if [ ${#units[@]} -gt 0 ]; then
  unit_states=$(TZ=UTC systemctl show -p Id,ActiveState,SubState,UnitFileState,NRestarts,ExecMainStartTimestamp "${units[@]}" 2>/dev/null)
  # A systemd that stays silent has said so, and has ended only the subshell.
  [ -n "$unit_states" ] || exit 1
  put units "$unit_states"
fi
