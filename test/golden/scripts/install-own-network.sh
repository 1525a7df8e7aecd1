#!/bin/bash

# cp1/claim
(
[ ! -f /var/lib/kubewright/host.json ] || exit 0
      install -d -m 700 /var/lib/kubewright
      { find -H /etc/kubernetes /etc/kubernetes/pki /etc/containerd /var/lib/calico /etc/cni /etc/cni/net.d /opt/cni /opt/cni/bin /opt/containerd /var/lib/cni /var/lib/kubelet /var/lib/containerd /var/lib/etcd /var/log/pods /var/log/containers /usr/libexec/kubernetes /lib/modules /run/netns /sys/class/net -maxdepth 1 2>/dev/null || true; } | grep -v '^/var/lib/etcd/member$' | kw_write /var/lib/kubewright/baseline 600
printf %s 5989fcb71ea0 | base64 -d | kw_write /var/lib/kubewright/host.json 600
)

# cp1/packages
(
packages=(iptables haproxy)
    export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
    had_haproxy=$(command -v haproxy || true)
    apt_install() { env SYSTEMD_OFFLINE=1 apt-get install -y -q --no-install-recommends --no-remove -o Dpkg::Use-Pty=0 -o Dpkg::Options::=--force-confold "${packages[@]}"; }
    install_all() {
      command -v apt-get >/dev/null || { dnf install -y --setopt=exit_on_lock=True "${packages[@]}"; return; }
      # The package lists may be old or empty, or a restart may have cut dpkg off.
      apt_install 2>/dev/null || { dpkg --configure -a; apt-get update -q; apt_install; }
    }
    { errors=$(install_all 2>&1 >&3); } 3>&1 || { printf 'packages-failed %s\n%s\n' "${packages[*]}" "$errors" >&2; exit 1; }
    # The package starts a service of its own, which nobody asked for.
    if [ -z "$had_haproxy" ] && command -v haproxy >/dev/null; then
      SYSTEMD_OFFLINE=1 systemctl disable -q haproxy.service
      ! systemctl -q is-active haproxy.service || systemctl stop haproxy.service
    fi
)

# cp1/os
(
kw_begin os
kw_unit kubewright-os.service
kw_file /etc/modules-load.d/kubewright.conf 644 fcaf07413a45
kw_file /etc/sysctl.d/90-kubewright.conf 644 e43f022d9722
kw_file /etc/kubewright/os.env 644 d6e5a3258692
kw_file /etc/kubewright/os-settings.sh 644 17abc234a47d
kw_file /etc/systemd/system/kubewright-os.service 644 c968d44ead23
kw_file /etc/systemd/system/kubelet.service.d/kubewright-swap.conf 644 3f9762bf2d53
systemctl enable -q --no-reload kubewright-os.service
systemctl daemon-reload
kw_systemctl restart kubewright-os.service
kw_restarted os
kw_commit os
)

# cp1/api-proxy
(
kw_begin api-proxy
kw_unit kubewright-api-proxy.service
kw_file /etc/kubewright/haproxy.cfg 644 720de8abfd94
kw_file /etc/systemd/system/kubewright-api-proxy.service 644 1f1bce76e09b
systemctl enable -q --no-reload kubewright-api-proxy.service
kw_load kubewright-api-proxy.service
kw_systemctl restart kubewright-api-proxy.service
kw_restarted api-proxy
kw_commit api-proxy
)

# cp1/containerd
(
for path in /opt/kubewright/containerd-2.3.4/containerd /opt/kubewright/containerd-2.3.4/containerd-shim-runc-v2 /opt/kubewright/containerd-2.3.4/ctr /opt/kubewright/runc-1.4.3/runc; do
        if [[ " "''" " == *" $path "* ]] && [[ $(ldd "$path" 2>&1) == *'not found'* ]]; then continue; fi
        if [ -f "$path" ] && [ -e "${path%/*}/.${path##*/}.$(stat -c %s.%Y "$path")" ]; then echo "$path"; fi
      done
)

# cp1/containerd
(
kw_begin containerd
kw_unit containerd.service
kw_file /etc/containerd/config.toml 644 bba6091868d8
kw_file /etc/systemd/system/containerd.service 644 9eb0999c749a
kw_link /usr/local/bin/containerd /opt/kubewright/containerd-2.3.4/containerd
kw_link /usr/local/bin/containerd-shim-runc-v2 /opt/kubewright/containerd-2.3.4/containerd-shim-runc-v2
kw_link /usr/local/bin/ctr /opt/kubewright/containerd-2.3.4/ctr
kw_link /usr/local/bin/runc /opt/kubewright/runc-1.4.3/runc
systemctl enable -q --no-reload containerd.service
kw_load containerd.service
kw_systemctl restart containerd.service
ctr plugins ls | grep -E '^io.containerd.grpc.v1 +cri .* ok *$' >/dev/null || kw_unit_failed containerd.service
kw_restarted containerd
kw_commit containerd
)

# cp1/kubelet
(
for path in /opt/kubewright/kubeadm-1.33.7/kubeadm /opt/kubewright/kubelet-1.33.7/kubelet /opt/kubewright/kubectl-1.33.7/kubectl; do
        if [[ " "''" " == *" $path "* ]] && [[ $(ldd "$path" 2>&1) == *'not found'* ]]; then continue; fi
        if [ -f "$path" ] && [ -e "${path%/*}/.${path##*/}.$(stat -c %s.%Y "$path")" ]; then echo "$path"; fi
      done
)

# cp1/kubelet
(
kw_begin kubelet
kw_unit kubelet.service
kw_file /etc/kubewright/kubelet.conf.d/50-kubewright.conf 644 10242b371a9c
kw_file /etc/systemd/system/kubelet.service 644 6fe161b6a44d
kw_link /usr/local/bin/kubeadm /opt/kubewright/kubeadm-1.33.7/kubeadm
kw_link /usr/local/bin/kubelet /opt/kubewright/kubelet-1.33.7/kubelet
kw_link /usr/local/bin/kubectl /opt/kubewright/kubectl-1.33.7/kubectl
systemctl enable -q --no-reload kubelet.service
kw_load kubelet.service
kw_restarted kubelet
kw_commit kubelet
)

# cp1/pod-network
(
for path in /opt/kubewright/cni-plugins-1.9.1/bandwidth /opt/kubewright/cni-plugins-1.9.1/bridge /opt/kubewright/cni-plugins-1.9.1/dhcp /opt/kubewright/cni-plugins-1.9.1/firewall /opt/kubewright/cni-plugins-1.9.1/host-device /opt/kubewright/cni-plugins-1.9.1/host-local /opt/kubewright/cni-plugins-1.9.1/ipvlan /opt/kubewright/cni-plugins-1.9.1/loopback /opt/kubewright/cni-plugins-1.9.1/macvlan /opt/kubewright/cni-plugins-1.9.1/portmap /opt/kubewright/cni-plugins-1.9.1/ptp /opt/kubewright/cni-plugins-1.9.1/sbr /opt/kubewright/cni-plugins-1.9.1/static /opt/kubewright/cni-plugins-1.9.1/tuning /opt/kubewright/cni-plugins-1.9.1/vlan /opt/kubewright/cni-plugins-1.9.1/vrf; do
        if [[ " "''" " == *" $path "* ]] && [[ $(ldd "$path" 2>&1) == *'not found'* ]]; then continue; fi
        if [ -f "$path" ] && [ -e "${path%/*}/.${path##*/}.$(stat -c %s.%Y "$path")" ]; then echo "$path"; fi
      done
)

# cp1/pod-network
(
kw_begin pod-network
kw_copy /opt/cni/bin/bandwidth /opt/kubewright/cni-plugins-1.9.1/bandwidth
kw_copy /opt/cni/bin/bridge /opt/kubewright/cni-plugins-1.9.1/bridge
kw_copy /opt/cni/bin/dhcp /opt/kubewright/cni-plugins-1.9.1/dhcp
kw_copy /opt/cni/bin/firewall /opt/kubewright/cni-plugins-1.9.1/firewall
kw_copy /opt/cni/bin/host-device /opt/kubewright/cni-plugins-1.9.1/host-device
kw_copy /opt/cni/bin/host-local /opt/kubewright/cni-plugins-1.9.1/host-local
kw_copy /opt/cni/bin/ipvlan /opt/kubewright/cni-plugins-1.9.1/ipvlan
kw_copy /opt/cni/bin/loopback /opt/kubewright/cni-plugins-1.9.1/loopback
kw_copy /opt/cni/bin/macvlan /opt/kubewright/cni-plugins-1.9.1/macvlan
kw_copy /opt/cni/bin/portmap /opt/kubewright/cni-plugins-1.9.1/portmap
kw_copy /opt/cni/bin/ptp /opt/kubewright/cni-plugins-1.9.1/ptp
kw_copy /opt/cni/bin/sbr /opt/kubewright/cni-plugins-1.9.1/sbr
kw_copy /opt/cni/bin/static /opt/kubewright/cni-plugins-1.9.1/static
kw_copy /opt/cni/bin/tuning /opt/kubewright/cni-plugins-1.9.1/tuning
kw_copy /opt/cni/bin/vlan /opt/kubewright/cni-plugins-1.9.1/vlan
kw_copy /opt/cni/bin/vrf /opt/kubewright/cni-plugins-1.9.1/vrf
kw_load 
kw_restarted pod-network
kw_commit pod-network
)

# cp1/control-plane
(
kw_begin control-plane
kw_file /etc/kubewright/kubeadm.yaml 640 d21cd0e6a2bc
kw_file /var/lib/kubewright/control-plane.json 640 192478871580
kw_file /etc/kubewright/patches/etcd.json 644 c60546aec339
kw_file /etc/kubewright/patches/kube-apiserver.json 644 ef45439e79bc
kw_file /etc/kubewright/patches/kube-controller-manager.json 644 40b1fbf1565d
kw_file /etc/kubewright/patches/kube-scheduler.json 644 6dd267c74e21
kw_file /etc/kubewright/patches/corednsdeployment.json 644 10b9a8f690d6
kw_load 
kw_restarted control-plane
kw_commit control-plane
)

# cp1/images
(
pull() {
    local errors
    errors=$("${@:2}" 2>&1 >/dev/null) || { printf 'pull-failed %s\n%s\n' "$1" "$errors" >&2; return 1; }
  }
  pull_missing() {
    local present image pid pids=() status=0
    present=$(ctr -n k8s.io images ls -q)
    for image; do
      grep -qFx "$image" <<<"$present" && continue
      pull "$image" ctr -n k8s.io images pull --local --hosts-dir /etc/containerd/certs.d "$image" &
      pids+=($!)
    done
    for pid in "${pids[@]}"; do wait "$pid" || status=1; done
    return $status
  }
trap 'rm -f /run/kubewright/pull.yaml' EXIT
pull_missing registry.k8s.io/pause:3.10
printf %s a1e50483a7f5 | base64 -d | kw_write /run/kubewright/pull.yaml 600
if listed=$(/opt/kubewright/kubeadm-1.33.7/kubeadm config images list --config /run/kubewright/pull.yaml) &&
      ! grep -qvFx -f <(printf '%s\n' registry.k8s.io/pause:3.10 registry.k8s.io/kube-apiserver:v1.33.7 registry.k8s.io/kube-controller-manager:v1.33.7 registry.k8s.io/kube-scheduler:v1.33.7 registry.k8s.io/etcd:3.5.32-0 registry.k8s.io/kube-proxy:v1.33.7 registry.k8s.io/coredns/coredns:v1.12.0; ctr -n k8s.io images ls -q) <<<"$listed"; then
      /opt/kubewright/kubeadm-1.33.7/kubeadm init phase preflight --config /run/kubewright/pull.yaml --ignore-preflight-errors=all &>/dev/null || true
    fi
pull_missing registry.k8s.io/pause:3.10 registry.k8s.io/kube-apiserver:v1.33.7 registry.k8s.io/kube-controller-manager:v1.33.7 registry.k8s.io/kube-scheduler:v1.33.7 registry.k8s.io/etcd:3.5.32-0 registry.k8s.io/kube-proxy:v1.33.7 registry.k8s.io/coredns/coredns:v1.12.0
)

# cp1/init
(
cat /var/lib/kubewright/membership 2>/dev/null || true
)

# cp1/init
(
kw_membership founding
mkdir -p /etc/kubernetes/manifests
printf %s 8a90e1e9a213 | base64 -d | kw_write /run/kubewright/kubelet.env 600
touch /var/lib/kubewright/owns-etcd-data
kw_empty /var/lib/etcd
if [ ! -f /etc/kubernetes/pki/sa.key ]; then
printf %s 5c03172efab9 | base64 -d | kw_write /etc/kubernetes/pki/sa.pub 600
printf %s 5c03172efab9 | base64 -d | kw_write /etc/kubernetes/pki/sa.key 600
fi
kw_kubeadm_watched init --config /etc/kubewright/kubeadm.yaml --skip-token-print --skip-phases=addon,show-join-command --ignore-preflight-errors=DirAvailable--var-lib-etcd
kw_joined
)

# cp1/init
(
for pod in etcd kube-apiserver kube-controller-manager kube-scheduler; do kw_await_pod "$pod"; done
)

# cp1/helm
(
for path in /opt/kubewright/helm-3.19.0/helm; do
        if [[ " "''" " == *" $path "* ]] && [[ $(ldd "$path" 2>&1) == *'not found'* ]]; then continue; fi
        if [ -f "$path" ] && [ -e "${path%/*}/.${path##*/}.$(stat -c %s.%Y "$path")" ]; then echo "$path"; fi
      done
)
