# Starts, watches and stops the kubelet and its pods. Given: WAIT (the seconds that any one wait may take).
manifests=/etc/kubernetes/manifests
generated=/var/lib/kubewright/manifests
declare -A ports=([etcd]=2379 [kube-apiserver]=6443 [kube-controller-manager]=10257 [kube-scheduler]=10259)

kw_await() {
  local deadline=$((SECONDS + WAIT))
  until "$@"; do
    [ $SECONDS -lt $deadline ] || return 1
    sleep 0.1
  done
}

# systemd's count is of all time, so only restarts since this script first asked are counted.
declare -A restarts
kw_keeps_failing() {
  local count
  count=$(systemctl show -p NRestarts --value "$1")
  [ "${restarts[$1]:=$count}" -le "$count" ] || restarts[$1]=$count
  [ $((count - ${restarts[$1]})) -ge 2 ]
}

# The kubelet opens this socket last, once it has found its runtime and set up its cgroups.
kw_kubelet_serves() { [[ $(ss -Hxl) == */device-plugins/kubelet.sock* ]]; }

kw_kubelet_up() {
  kw_keeps_failing kubelet.service && kw_unit_failed kubelet.service
  kw_kubelet_serves
}

kw_await_kubelet() { kw_await kw_kubelet_up || kw_unit_failed kubelet.service; }

# Only logs with something in them: that of a container which has just started is still empty.
kw_logs_of() { find /var/log/pods -path "*/kube-system_$1-*/$1/*.log" -newer "$manifests/$1.yaml" -size +0 -printf '%T@ %p\n' 2>/dev/null || true; }

kw_pod_failed() {
  local log
  log=$(kw_logs_of "$1" | sort -n | tail -n 1 | cut -d ' ' -f 2)
  echo "pod-failed $1" >&2
  if [ -n "$log" ]; then
    tail -n 2000 "$log" | cut -d ' ' -f 4- | grep -v '^ ' | tail -n 40 >&2 || true
  else
    journalctl -q -o cat -n 300 -u kubelet.service | grep -F "$1" | tail -n 5 >&2 || true
  fi
  exit 1
}

kw_pid_of() { ss -Hltnp "sport = :${ports[$1]}" | sed -n '1s/.*pid=\([0-9]*\).*/\1/p'; }

kw_pod_up() {
  local log
  [ -z "$(kw_pid_of "$1")" ] || return 0
  for log in $(kw_logs_of "$1" | cut -d ' ' -f 2); do starts[$log]=1; done
  [ ${#starts[@]} -lt 3 ] || kw_pod_failed "$1"
  return 1
}

# Gives up early on a pod that has started three times.
kw_await_pod() {
  local -A starts=()
  kw_await kw_pod_up "$1" || kw_pod_failed "$1"
}

kw_get() { { exec 3<>"/dev/tcp/127.0.0.1/$1" && printf 'GET %s HTTP/1.0\r\n\r\n' "$2" >&3 && timeout 5 cat <&3; } 2>/dev/null; }

kw_etcd_healthy() { [[ $(kw_get 2381 /health) == *'"health":"true"'* ]]; }

# Until its first sync, kube-proxy gives the year 1 as the time of its last.
kw_proxy_synced() { [[ $(kw_get 10256 /healthz) =~ lastUpdated\":\ ?\"2 ]]; }

kw_gone() { [ -z "$1" ] || [ ! -e "/proc/$1" ]; }

kw_stop_pods() {
  local pod pid pids=()
  for pod; do
    # A dedicated or external etcd on this host has the same port, and is no static pod.
    [ -f "$generated/$pod.yaml" ] || continue
    mapfile -t -O "${#pids[@]}" pids < <(kw_pid_of "$pod")
    rm -f "$manifests/$pod.yaml"
  done
  [ ${#pids[@]} -eq 0 ] || kw_kubelet_serves || kill "${pids[@]}"
  for pid in "${pids[@]}"; do
    # A kubelet that started without the manifest, and has no API server to ask, never stops the pod.
    WAIT=40 kw_await kw_gone "$pid" || kill "$pid" 2>/dev/null || true
    kw_await kw_gone "$pid" || kw_unit_failed kubelet.service
  done
}

# An API server that loses its etcd leaves requests hanging; one that stops first hands them to the others.
kw_stop_static_pods() {
  kw_stop_pods kube-apiserver kube-controller-manager kube-scheduler
  kw_stop_pods etcd
}

kw_outdated() { [ -f "$generated/$1.yaml" ] && [ "$(<"$generated/$1.yaml")" != "$(cat "$manifests/$1.yaml" 2>/dev/null)" ]; }

# Stops static pods that differ from their generated manifests, and starts them from those.
kw_replace() {
  local pod outdated=()
  for pod; do ! kw_outdated "$pod" || outdated+=("$pod"); done
  kw_stop_pods "${outdated[@]}"
  for pod in "${outdated[@]}"; do kw_write "$manifests/$pod.yaml" 600 <"$generated/$pod.yaml"; done
}

kw_sync_static_pods() {
  if kw_outdated etcd; then
    kw_stop_pods kube-apiserver
    kw_replace etcd
    kw_await_pod etcd
    kw_await kw_etcd_healthy || kw_pod_failed etcd
  fi
  kw_replace kube-apiserver kube-controller-manager kube-scheduler
}

# Runs kubeadm, but does not sit out its time-outs when the kubelet or a static pod keeps failing.
kw_kubeadm_watched() {
  local pod log
  local -A seen=() count=()
  # The numbers of a pod's logs carry on from an earlier try, so only logs that appear from here on are counted.
  for log in /var/log/pods/kube-system_*/*/*.log; do seen[$log]=1; done
  systemctl reset-failed kubelet.service 2>/dev/null || true
  kubeadm "$@" &
  local kubeadm=$!
  while kill -0 $kubeadm 2>/dev/null; do
    if kw_keeps_failing kubelet.service; then kill $kubeadm && kw_unit_failed kubelet.service; fi
    for pod in "${!ports[@]}"; do
      for log in /var/log/pods/kube-system_"$pod"-*/"$pod"/*.log; do
        [ ! -f "$log" ] || [ -n "${seen[$log]-}" ] || seen[$log]=1 count[$pod]=$((${count[$pod]-0} + 1))
      done
      if [ "${count[$pod]-0}" -gt 3 ]; then kill $kubeadm && kw_pod_failed "$pod"; fi
    done
    WAIT=1 kw_await kw_gone $kubeadm || true
  done
  wait $kubeadm
}

kw_pod_processes() {
  local path
  grep -ls '^[0-9]*:[^:]*:/kubepods' /proc/[0-9]*/cgroup | cut -d / -f 3 || true
  # Shims that serve another namespace are not ours, and one that deletes is containerd's own clean-up after a kill.
  for path in $(grep -lsaP '^[^\x00]*containerd-shim-runc-v2\x00-namespace\x00k8s\.io\x00(?!.*\x00delete\x00)' /proc/[0-9]*/cmdline); do
    case $(readlink "${path%/*}/exe") in /opt/kubewright/*) echo "$path" | cut -d / -f 3 ;; esac
  done
}

kw_pods_killed() {
  local pids
  pids=$(kw_pod_processes)
  [ -z "$pids" ] || { kill -KILL $pids 2>/dev/null && false; }
}

kw_mounts_below() { findmnt -rn -o TARGET | awk -v dir="$1/" 'index($0, dir) == 1' | sort -r; }

# Never lazily: a volume that is still in use must stay visible, so that nothing deletes through it.
kw_unmount_below() {
  local target
  for target in $(kw_mounts_below "$(readlink -m "$1")"); do
    printf -v target %b "$target"
    umount "$target" 2>/dev/null || ! mountpoint -q "$target" || umount "$target" >&2 || true
  done
}

kw_refuse_mounts_below() {
  local mounts
  mounts=$(kw_mounts_below "$(readlink -m "$1")")
  [ -z "$mounts" ] || { printf 'still-mounted %s\n%s\n' "$1" "$mounts" >&2 && exit 1; }
}

# Deletes what is in a directory, except what was there before Kubewright. Refuses if anything is mounted inside.
kw_empty() {
  local entry
  [ -d "$1" ] || return 0
  kw_refuse_mounts_below "$1"
  for entry in "$1"/* "$1"/.[!.]*; do
    [ "${entry##*/}" = lost+found ] || grep -qsFx -- "$entry" /var/lib/kubewright/baseline || rm -rf --one-file-system -- "$entry"
  done
}

# Takes away a node that is half joined or has left, so that it can join again. Programs and images stay.
kw_clear_node() {
  systemctl stop kubelet.service
  systemctl stop kubewright-bridge.service 2>/dev/null || true
  kw_await kw_pods_killed
  # The kubelet spends seconds on each empty cgroup of a container, and gives up before it has started a pod.
  find /sys/fs/cgroup -depth -type d -name 'cri-containerd-*' -delete 2>/dev/null || true
  kw_unmount_below /var/lib/kubelet
  kw_empty /var/lib/kubelet
  kw_empty /var/log/pods
  rm -rf /etc/kubernetes/*.conf $manifests/*.yaml $generated /etc/cni/net.d/10-kubewright.conflist /run/kubewright-ipam
  ip link delete cni0 2>/dev/null || true
}

# Until a check has passed, so that a run which stops before then does not leave "nothing to do".
kw_unproven() { touch $records/unproven; }

kw_joined() {
  local pod
  for pod in "${!ports[@]}"; do
    [ ! -f "$manifests/$pod.yaml" ] || kw_write "$generated/$pod.yaml" 600 <"$manifests/$pod.yaml"
  done
  kw_write $records/kubelet-config.yaml 600 </var/lib/kubelet/config.yaml
  rm -f /run/kubewright/kubelet.env
  sync -f /etc/kubernetes /var/lib/kubelet
  kw_unproven
  kw_membership joined
  [ ! -f /etc/systemd/system/kubewright-bridge.service ] || systemctl start kubewright-bridge.service
}
