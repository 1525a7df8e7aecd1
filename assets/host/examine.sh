# Looks for what keeps pods from working on this host, and changes nothing. It follows probe.sh.
# Given: NODE, ETCD (set for hosts with those roles), PLUGIN, ENDPOINT, BACKUPS (a folder), NAMED_FILES (an array).
found() { local IFS=$'\t'; put finding "$*"; }
joined=
! grep -qsx joined $records/membership || joined=1

examine_folders() {
  local folder path mount target flags kibibytes inodes total options programs=(/opt/kubewright /usr/local/bin) index=0 paths=()
  local -A needs=([/run]=4 [/etc/kubewright]=1 [$records]=10)
  [ -z "$NODE" ] || needs+=([/var/lib/containerd]=100 [/var/lib/kubelet]=300 [/var/log/pods]=100 [/etc/kubernetes]=1 [/etc/cni/net.d]=1) programs+=(/opt/cni/bin)
  [ -z "$ETCD" ] || needs[/var/lib/etcd]=1000
  [ -z "$BACKUPS" ] || needs[$BACKUPS]=100
  for folder in "${programs[@]}"; do needs[$folder]=1; done
  local folders=("${!needs[@]}")
  for path in "${folders[@]}"; do
    while [ ! -e "${path:=/}" ]; do path=${path%/*}; done
    paths+=("$path")
  done
  while read -r kibibytes inodes total mount; do
    folder=${folders[index]} path=${paths[index]} index=$((index + 1))
    options=
    while read -r _ target _ flags _; do [ "$target" != "$mount" ] || options=,$flags,; done <<<"$mounts"
    # A host in service has already used what it was to have free.
    if [ -n "$joined" ] || [ -d /var/lib/etcd/member ]; then [ "${needs[$folder]}" -le 100 ] || needs[$folder]=100; fi
    if [[ $options == ,ro,* ]]; then
      found read-only "$folder" "$mount"
    elif [ ! -w "$path" ]; then
      found immutable "$path"
    elif [ $((kibibytes / 1024)) -lt "${needs[$folder]}" ]; then
      found no-space "$folder" "$mount" $((kibibytes / 1024)) "${needs[$folder]}"
    elif [[ $total == [1-9]* ]] && [ "$inodes" -lt 20 ]; then
      found no-inodes "$folder" "$mount"
    elif [[ $options == *,noexec,* && " ${programs[*]} " == *" $folder "* ]]; then
      found noexec "$folder" "$mount"
    fi
  done < <(timeout 10 df --output=avail,iavail,itotal,target -k "${paths[@]}" 2>/dev/null | tail -n +2)
}

examine_kernel() {
  local name value path
  for name in net pid mnt ipc uts; do
    read -r value 2>/dev/null </proc/sys/user/max_${name}_namespaces && [ "$value" = 0 ] && found no-namespaces user.max_${name}_namespaces
  done
  for name in overlay br_netfilter; do
    [ ! -d /sys/module/$name ] || continue
    case $name in overlay) grep -qw overlay /proc/filesystems ;; *) [ -d /proc/sys/net/bridge ] ;; esac && continue
    path=$(grep -lsE "^\s*install\s+$name\s+\S*/(false|true)" /{etc,run,usr/lib}/modprobe.d/*.conf /dev/null | head -n 1)
    [ -z "$path" ] || found module-blocked $name "$path"
    ! grep -qs 1 /proc/sys/kernel/modules_disabled || found modules-locked $name
  done
}

examine_leftovers() {
  local path first own=/etc/cni/net.d/10-calico.conflist
  [ "$PLUGIN" != bridge ] && [ ! -f /etc/kubewright/bridge.env ] || own=/etc/cni/net.d/10-kubewright.conflist
  # The runtime takes the first of these. Multus is meant to come first, and hands on to ours.
  for path in /etc/cni/net.d/*; do [[ $path =~ \.(conf|conflist|json)$ ]] && first=$path && break; done
  if [ -n "${first-}" ] && [ "$first" != $own ]; then
    if [[ $PLUGIN != none && $first < $own ]] && { [ -z "$joined" ] || ! grep -qs multus "$first"; }; then
      found cni-leftover "$first"
    elif [ -z "$joined" ] && [ "$PLUGIN" = none ]; then
      [[ $(<"$first") =~ \"type\":\ *\"([^\"]+)\" ]] && [ ! -x "/opt/cni/bin/${BASH_REMATCH[1]}" ] && found cni-leftover "$first"
    fi
  fi
  for path in /{etc,run,usr/lib}/systemd/system/{kubelet,containerd}.service.d/*.conf; do
    ! grep -qs '^ExecStart=' "$path" || found drop-in "$path"
  done
  for path in /etc/kubewright/kubelet.conf.d/*.conf; do [ "${path##*/}" = 50-kubewright.conf ] || found drop-in "$path"; done
  for path in /etc/kubernetes/manifests/*; do
    [ -n "$joined" ] && [ -f "$path" ] && [[ $(<"$path") =~ $'\n'\ \ name:\ (etcd|kube-(apiserver|controller-manager|scheduler))$'\n' ]] || continue
    [ "${path##*/}" = "${BASH_REMATCH[1]}.yaml" ] || found manifest-copy "$path" "${BASH_REMATCH[1]}"
  done
  [ ! -f $records/host.json ] || return 0
  for path in /sys/class/net/{cni0,flannel.1,flannel-v6.1,cilium_host,cilium_vxlan,weave,kube-ipvs0,kube-bridge}; do
    [ ! -e $path ] || [ "$PLUGIN" = none ] || found link-leftover "${path##*/}"
  done
}

examine_network() {
  local device mtu bridge_mtu name flags value
  run rules sh -c "iptables -w 2 -S | grep -Ev '^-[AN] (KUBE-|cali-)'"
  # The kernel obeys both kinds of iptables, whichever the command stands for.
  if grep -qsx filter /proc/net/ip_tables_names && [[ $(iptables -V) == *nf_tables* ]]; then
    run legacy-rules sh -c "iptables-legacy -w 2 -S | grep -Ev '^-[AN] (KUBE-|cali-)'"
  fi
  have nft && run nftables sh -c "nft list tables | grep -Ev ' (ip6? (filter|nat|mangle|raw|security)|kube-proxy|calico.*|firewalld)\$' | while read -r table; do nft list \$table; done"
  run other-routes sh -c "ip -o route show table all | grep -Ev '^(local|broadcast|default|multicast|anycast) | proto (107|80|bird|kernel) | dev (cni0|cali|tunl0|vxlan)'"
  run routing-rules ip rule show
  getent hosts localhost >/dev/null || found no-localhost
  [ -z "$ENDPOINT" ] || timeout 10 getent ahosts "$ENDPOINT" >/dev/null || found endpoint-unresolved "$ENDPOINT"
  [ -n "$joined" ] && [[ $(<$records/host.json) =~ nodeAddresses[^\"]*\"[^\"]*\"([^\"]+) ]] || return 0
  read -r _ device _ < <(ip -o address show to "${BASH_REMATCH[1]}") || return 0
  for name in "$device" cni0; do
    read -r value 2>/dev/null <"/proc/sys/net/ipv4/conf/$name/forwarding" && [ "$value" = 0 ] && grep -q 1 /proc/sys/net/ipv4/ip_forward && found forwarding-off "$name"
  done
  [ -e /sys/class/net/cni0 ] || return 0
  read -r flags </sys/class/net/cni0/flags && [ $((flags & 1)) = 0 ] && found link-down cni0
  read -r mtu <"/sys/class/net/$device/mtu" && read -r bridge_mtu </sys/class/net/cni0/mtu
  [ "$bridge_mtu" -le "$mtu" ] || [ -z "$(echo /sys/class/net/cni0/brif/*)" ] || found mtu-mismatch "$device" "$mtu" "$bridge_mtu"
}

# A unit that keeps failing is running for a moment each time.
examine_units() {
  local key value id state restarts since started path now
  printf -v now '%(%s)T' -1
  while IFS='=' read -r key value; do
    case $key in
      Id) id=$value ;;
      SubState) state=$value ;;
      NRestarts) restarts=$value ;;
      ExecMainStartTimestamp) since=$value ;;
      '')
        started=
        case $id in kubelet.service | containerd.service) [ -z "$since" ] || started=$(date -d "$since" +%s) ;; esac
        if [ "$id $state" = 'kubelet.service running' ] && [ "${restarts:-0}" -ge 2 ] && [ $((now - started)) -lt 30 ]; then
          [[ $(ss -Hxl) == */device-plugins/kubelet.sock* ]] || state=auto-restart
        fi
        [[ $state != @(condition|start-pre|start) ]] || [ "${restarts:-0}" -lt 2 ] || state=auto-restart
        if [[ $state == auto-restart* || $state == failed ]]; then
          found unit-failing "$id"
          # With --since, -n would give the first lines.
          run "log:$id" sh -c "journalctl -q -o cat --since -120s _SYSTEMD_UNIT=$id + UNIT=$id | tail -n 80"
        elif [ "$state" = running ] && [ -n "$started" ]; then
          case $id in
            kubelet.service) set -- /etc/systemd/system/$id /etc/kubewright/kubelet.conf.d{,/50-kubewright.conf} /var/lib/kubelet/config.yaml ;;
            *)
              set -- /etc/systemd/system/$id /etc/containerd/config.toml
              [ -S /run/containerd/containerd.sock ] || found socket-missing "$id" /run/containerd/containerd.sock
              ;;
          esac
          while read -r value path; do
            [ "$value" -le $((started + 2)) ] || [ "$value" -gt "$now" ] || found stale-unit "$id" "$path"
          done < <(stat -c '%Y %n' "$@" 2>/dev/null)
        fi
        id= state= restarts= since=
        ;;
    esac
  done <<<"$unit_states"$'\n'
}

examine_processes() {
  local path name pod port log
  for path in $(grep -lsE '^[0-9]+ \((kube.*|containerd|etcd|haproxy|coredns|calico.*)\) T' /proc/[0-9]*/stat); do
    read -r name 2>/dev/null <"${path%/*}/comm" && path=${path%/*} && found stopped-process "$name" "${path##*/}"
  done
  for pod in etcd:2379 kube-apiserver:6443 kube-controller-manager:10257 kube-scheduler:10259; do
    port=${pod#*:} pod=${pod%:*}
    [ -f $records/manifests/$pod.yaml ] || continue
    if [[ $listening =~ :$port\ [^$'\n']*pid=([0-9]+) ]]; then
      run "process:$pod" sh -c "tr '\\0' '\\n' </proc/${BASH_REMATCH[1]}/cmdline"
    else
      log=$(find /var/log/pods -path "*/kube-system_$pod-*/$pod/*.log" -size +0 -mmin -10 -printf '%T@ %p\n' 2>/dev/null | sort -n | tail -n 1)
      [ -z "$log" ] || run "log:$pod" sh -c 'tail -n 400 "$0" | cut -d " " -f 4- | grep -v "^ " | tail -n 60' "${log#* }"
    fi
  done
}

examine_credentials() {
  local path pki=/etc/kubernetes/pki wanted=(/etc/kubernetes/pki/ca.crt)
  grep -qs client-certificate /etc/kubernetes/kubelet.conf || found credential-missing /etc/kubernetes/kubelet.conf
  ! grep -qs kubelet-client-current /etc/kubernetes/kubelet.conf || wanted+=(/var/lib/kubelet/pki/kubelet-client-current.pem)
  if [ -f $records/control-plane.json ]; then
    wanted+=("$pki"/{apiserver,apiserver-kubelet-client,front-proxy-client}.{crt,key} /etc/kubernetes/{admin,controller-manager,scheduler}.conf)
    wanted+=("$pki"/{ca.key,sa.{key,pub},front-proxy-ca.{crt,key}})
  fi
  [ ! -f $records/manifests/etcd.yaml ] || wanted+=("$pki"/{apiserver-etcd-client,etcd/{ca,server,peer,healthcheck-client}}.{crt,key})
  for path in "${wanted[@]}"; do [ -s "$path" ] || found credential-missing "$path"; done
  for path in $(grep -LsE -e '-----BEGIN |client-certificate-data: ' "${wanted[@]}"); do [ ! -s "$path" ] || found credential-missing "$path"; done
}

mounts=$(grep -v ' /\(run/\(containerd\|netns\)\|var/lib/kubelet/pods\)/' /proc/mounts)
examine_folders
for path in "${NAMED_FILES[@]}"; do [ -e "${path#* }" ] || found named-file-missing "${path#* }" "${path%% *}"; done
if [ -n "$NODE" ]; then
  examine_kernel
  examine_leftovers
fi
examine_network
if [ -f $records/host.json ]; then
  examine_units
  examine_processes
  [ -z "$joined" ] || examine_credentials
  [ ! -f $records/unproven ] || put unproven 1
fi
# Last, since it is compared with the time at which the answer arrives.
run time date +%s
