#!/bin/bash
# The baseline: plain kubeadm over multiplexed SSH, as an administrator would script it for lab hosts. It has no
# checks of its own, no lock and no rollback.
# Usage: baseline.sh FOLDER install | add_worker HOST | upgrade VERSION
# FOLDER has settings.sh, and the unpacked programs in runtime/, cni/ and a folder for each Kubernetes version.
set -euo pipefail
cd "$1"
declare -A address
. ./settings.sh
first=${control_planes[0]}
images=registry.k8s.io
kubectl='kubectl --kubeconfig /etc/kubernetes/admin.conf'

# One control plane needs no load balancer, so it gets none.
if [ ${#control_planes[@]} -gt 1 ]; then endpoint=127.0.0.1:7443; else endpoint=${address[$first]}:6443; fi

on() { ssh -F "$ssh_config" -S "./$1.socket" "$@"; }

connect() {
  ssh -F "$ssh_config" -c aes128-gcm@openssh.com -M -S "./$1.socket" -fN "$1" >/dev/null 2>&1
}

disconnect() {
  local socket
  for socket in *.socket; do [ ! -S "$socket" ] || ssh -q -F /dev/null -S "./$socket" -O exit host; done
}
trap disconnect EXIT

await_all() { for pid; do wait "$pid"; done; }

in_parallel() {
  local host pids=()
  for host in "${@:2}"; do
    "$1" "$host" &
    pids+=($!)
  done
  await_all "${pids[@]}"
}

# Runs a command until it succeeds, by default on the first control plane.
poll() { on "${2:-$first}" "until $1; do [ \$SECONDS -lt 300 ] || exit 1; sleep 0.25; done"; }

is_control_plane() { [[ " ${control_planes[*]} " == *" $1 "* ]]; }

send() { tar -chb 2048 -C "$2" "${@:4}" | on "$1" "mkdir -p $3 && tar -xb 2048 -C $3"; }

send_kubernetes() {
  local programs=(kubeadm kubelet)
  ! is_control_plane "$1" || programs+=(kubectl)
  send "$1" "$version" "$2" "${programs[@]}"
}

pull() {
  local names=("${@:2}" "kube-proxy:v$version")
  ! is_control_plane "$1" || names+=(kube-{apiserver,controller-manager,scheduler}":v$version")
  on "$1" "printf '$images/%s\n' ${names[*]} |
    xargs -P 0 -n 1 ctr -n k8s.io images pull --hosts-dir /etc/containerd/certs.d >/dev/null"
}

install_haproxy() {
  on "$1" 'mkdir -p /etc/haproxy && cat >/etc/haproxy/haproxy.cfg &&
    DEBIAN_FRONTEND=noninteractive apt-get install -qy -o Dpkg::Options::=--force-confold haproxy && systemctl start haproxy' <<EOF
defaults
  mode tcp
  option redispatch 1
  timeout connect 1s
  timeout client 1h
  timeout server 1h
listen api
  bind $endpoint
  option httpchk GET /readyz
  default-server check check-ssl verify none inter 1s rise 1 fall 2
$(for host in "${control_planes[@]}"; do echo "  server $host ${address[$host]}:6443"; done)
EOF
}

prepare() {
  connect "$1"
  { [ ${#control_planes[@]} -eq 1 ] || install_haproxy "$1"; } &
  local haproxy=$!
  send "$1" runtime /usr/local/bin containerd containerd-shim-runc-v2 ctr runc
  send "$1" cni /opt/cni/bin bridge host-local loopback portmap
  send_kubernetes "$1" /usr/local/bin
  on "$1" bash -e <<EOF
mkdir -p /etc/containerd/certs.d/$images /etc/kubernetes/manifests /etc/cni/net.d
printf 'net.ipv4.ip_forward=1\nnet.bridge.bridge-nf-call-iptables=1\n' >/etc/sysctl.d/kubernetes.conf
sysctl -qp /etc/sysctl.d/kubernetes.conf
printf '[host."$registry"]\ncapabilities = ["pull", "resolve"]\n' >/etc/containerd/certs.d/$images/hosts.toml
cat >/etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$images/pause:$pause"
restrict_oom_score_adj = true
cni.bin_dir = "/opt/cni/bin"
registry.config_path = "/etc/containerd/certs.d"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options.SystemdCgroup = true
END
cat >/etc/systemd/system/containerd.service <<END
[Service]
Type=notify
ExecStart=/usr/local/bin/containerd
Delegate=yes
KillMode=process
Restart=always
[Install]
WantedBy=multi-user.target
END
cat >/etc/systemd/system/kubelet.service <<'END'
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml \$KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=1
[Install]
WantedBy=multi-user.target
END
systemctl enable -q containerd kubelet
systemctl start containerd
EOF
  local more=("pause:$pause" "coredns/coredns:v$coredns")
  ! is_control_plane "$1" || more+=("etcd:$etcd-0")
  pull "$1" "${more[@]}"
  wait $haproxy
}

init() {
  local upload=
  [ ${#control_planes[@]} -eq 1 ] || upload=--upload-certs
  on "$first" "cat >kubeadm.yaml && kubeadm init --config kubeadm.yaml $upload --ignore-preflight-errors=$waived" <<EOF
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
certificateKey: "$certificate_key"
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v$version
controlPlaneEndpoint: $endpoint
networking: { podSubnet: 10.244.0.0/16 }
etcd: { local: { imageTag: $etcd-0 } }
dns: { imageTag: v$coredns }
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
conntrack: { maxPerCore: 0 }
EOF
}

# The lab's CoreDNS needs a Corefile of its own.
set_corefile() {
  [ -z "$corefile" ] || on "$first" "$kubectl -n kube-system create configmap coredns --from-file=Corefile=/dev/stdin \
    --dry-run=client -o yaml | $kubectl replace -f -" <<<"$corefile"
}

# With a token alone, kubeadm would wait for the controller manager to sign cluster-info, and asks only every 5 s.
invite() {
  token=$(on "$first" kubeadm token create)
  discovery=$(on "$first" "$kubectl -n kube-public get configmap cluster-info -o 'jsonpath={.data.kubeconfig}'")
}

join() {
  on "$1" "cat >discovery.yaml && kubeadm join --discovery-file discovery.yaml --tls-bootstrap-token $token \
    --ignore-preflight-errors=$waived ${*:2}" <<<"$discovery"
}

# kube-proxy comes first: a CoreDNS that starts before it loses 30 s.
bridge() {
  local pods
  poll 'iptables -w -t nat -S KUBE-SERVICES 2>/dev/null | grep -q 10.96.0.1/32' "$1"
  pods=$(poll "$kubectl get node $1 -o 'jsonpath={.spec.podCIDR}' | grep /")
  on "$1" bash -e <<EOF
cat >/etc/cni/net.d/10-bridge.conflist <<END
{"cniVersion": "0.4.0", "name": "bridge", "plugins": [
  {"type": "bridge", "bridge": "cni0", "isGateway": true, "ipMasq": true,
   "ipam": {"type": "host-local", "subnet": "$pods", "routes": [{"dst": "0.0.0.0/0"}]}},
  {"type": "portmap", "capabilities": {"portMappings": true}}]}
END
EOF
}

declare -A range
read_ranges() {
  local listing node pods
  listing=$(poll "list=\$($kubectl get nodes --no-headers -o custom-columns=N:.metadata.name,R:.spec.podCIDR) &&
    [ \$(grep -c / <<<\"\$list\") = $1 ] && echo \"\$list\"")
  while read -r node pods; do range[$node]=$pods; done <<<"$listing"
}

route() {
  local node
  for node in "${!range[@]}"; do
    [ "$node" = "$1" ] || echo "route replace ${range[$node]} via ${address[$node]}"
  done | on "$1" ip -batch -
}

join_worker() {
  join "$1"
  bridge "$1"
}

await_ready() { on "$first" "$kubectl wait --for=condition=Ready --timeout=5m node $*"; }

await_dns() {
  local query='id\1\0\0\1\0\0\0\0\0\0\12kubernetes\7default\3svc\7cluster\5local\0\0\1\0\1'
  poll "(exec 3<>/dev/udp/10.96.0.10/53 && printf '$query' | dd iflag=fullblock status=none >&3 && read -r -t 0.3 -N 1 <&3) 2>/dev/null" "$@"
}

install() {
  local host pids=() nodes=("${control_planes[@]}" "${workers[@]}")
  certificate_key=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
  in_parallel prepare "${nodes[@]}"
  init
  set_corefile &
  pids+=($!)
  bridge "$first" &
  pids+=($!)
  invite
  in_parallel join_worker "${workers[@]}" &
  pids+=($!)
  for host in "${control_planes[@]:1}"; do
    join "$host" --control-plane --certificate-key "$certificate_key"
    bridge "$host" &
    pids+=($!)
  done
  read_ranges ${#nodes[@]}
  in_parallel route "${nodes[@]}"
  await_all "${pids[@]}"
  await_ready --all
  await_dns
}

# The other nodes would need a route to the new one too. That is left out, in the script's favour.
add_worker() {
  prepare "$1" &
  connect "$first"
  invite
  wait $!
  join_worker "$1"
  read_ranges $((${#control_planes[@]} + ${#workers[@]} + 1))
  route "$1"
  await_ready "$1"
  await_dns "$1"
}

stage() {
  connect "$1"
  send_kubernetes "$1" /usr/local/bin/new
  pull "$1"
}

# The order of the Kubernetes manual, one node at a time. Programs and images are put on all nodes first.
upgrade() {
  local host verb nodes=("${control_planes[@]}" "${workers[@]}")
  version=$1
  in_parallel stage "${nodes[@]}"
  for host in "${nodes[@]}"; do
    verb=node
    [ "$host" != "$first" ] || verb="apply --yes v$version"
    on "$host" "mv /usr/local/bin/{new/kubeadm,} && kubeadm upgrade $verb --ignore-preflight-errors=$waived"
    # kubeadm upgrades CoreDNS after the last control plane.
    [ "$host" != "${control_planes[-1]}" ] || set_corefile
    poll "$kubectl drain $host --ignore-daemonsets --delete-emptydir-data"
    on "$host" 'mv /usr/local/bin/{new/*,} && systemctl restart kubelet'
    poll "$kubectl get node $host --no-headers | grep -q ' Ready.* v$version\$'"
    ! is_control_plane "$host" || poll "$kubectl --server https://${address[$host]}:6443 get --raw /readyz"
    poll "$kubectl uncordon $host"
  done
  await_ready --all
  await_dns
}

"${@:2}"
