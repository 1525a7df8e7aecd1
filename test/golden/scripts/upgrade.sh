#!/bin/bash

# cp1/stage
(
for path in /opt/kubewright/kubeadm-1.34.3/kubeadm /opt/kubewright/kubelet-1.34.3/kubelet /opt/kubewright/kubectl-1.34.3/kubectl /opt/kubewright/kubeadm-1.34.3/kubeadm /opt/kubewright/kubelet-1.34.3/kubelet /opt/kubewright/kubectl-1.34.3/kubectl; do
        if [[ " "''" " == *" $path "* ]] && [[ $(ldd "$path" 2>&1) == *'not found'* ]]; then continue; fi
        if [ -f "$path" ] && [ -e "${path%/*}/.${path##*/}.$(stat -c %s.%Y "$path")" ]; then echo "$path"; fi
      done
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
pull_missing registry.k8s.io/pause:3.10.1
printf %s 4bfde490e05b | base64 -d | kw_write /run/kubewright/pull.yaml 600
if listed=$(/opt/kubewright/kubeadm-1.34.3/kubeadm config images list --config /run/kubewright/pull.yaml) &&
      ! grep -qvFx -f <(printf '%s\n' registry.k8s.io/pause:3.10.1 registry.k8s.io/kube-apiserver:v1.34.3 registry.k8s.io/kube-controller-manager:v1.34.3 registry.k8s.io/kube-scheduler:v1.34.3 registry.k8s.io/etcd:3.6.11-0 registry.k8s.io/kube-proxy:v1.34.3 registry.k8s.io/coredns/coredns:v1.12.1; ctr -n k8s.io images ls -q) <<<"$listed"; then
      /opt/kubewright/kubeadm-1.34.3/kubeadm init phase preflight --config /run/kubewright/pull.yaml --ignore-preflight-errors=all &>/dev/null || true
    fi
pull_missing registry.k8s.io/pause:3.10.1 registry.k8s.io/kube-apiserver:v1.34.3 registry.k8s.io/kube-controller-manager:v1.34.3 registry.k8s.io/kube-scheduler:v1.34.3 registry.k8s.io/etcd:3.6.11-0 registry.k8s.io/kube-proxy:v1.34.3 registry.k8s.io/coredns/coredns:v1.12.1
)

# w1/images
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
pull_missing registry.k8s.io/pause:3.10.1 registry.k8s.io/kube-proxy:v1.34.3 registry.k8s.io/coredns/coredns:v1.12.1
)

# cp1/control-plane
(
for path in /opt/kubewright/kubeadm-1.34.3/kubeadm /opt/kubewright/kubeadm-1.34.3/kubeadm /opt/kubewright/kubelet-1.34.3/kubelet /opt/kubewright/kubectl-1.34.3/kubectl; do
        if [[ " "''" " == *" $path "* ]] && [[ $(ldd "$path" 2>&1) == *'not found'* ]]; then continue; fi
        if [ -f "$path" ] && [ -e "${path%/*}/.${path##*/}.$(stat -c %s.%Y "$path")" ]; then echo "$path"; fi
      done
)

# settings
(
for path in /opt/kubewright/kubeadm-1.34.3/kubeadm; do
        if [[ " "''" " == *" $path "* ]] && [[ $(ldd "$path" 2>&1) == *'not found'* ]]; then continue; fi
        if [ -f "$path" ] && [ -e "${path%/*}/.${path##*/}.$(stat -c %s.%Y "$path")" ]; then echo "$path"; fi
      done
)

# settings
(
/opt/kubewright/kubeadm-1.34.3/kubeadm init phase upload-config all --config /etc/kubewright/kubeadm.yaml
/opt/kubewright/kubeadm-1.34.3/kubeadm init phase bootstrap-token --skip-token-print --config /etc/kubewright/kubeadm.yaml
)

# w1/update
(
for path in /opt/kubewright/kubeadm-1.34.3/kubeadm /opt/kubewright/kubelet-1.34.3/kubelet /opt/kubewright/kubectl-1.34.3/kubectl; do
        if [[ " "''" " == *" $path "* ]] && [[ $(ldd "$path" 2>&1) == *'not found'* ]]; then continue; fi
        if [ -f "$path" ] && [ -e "${path%/*}/.${path##*/}.$(stat -c %s.%Y "$path")" ]; then echo "$path"; fi
      done
)

# w1/update
(
kw_begin containerd
kw_unit containerd.service
kw_file /etc/containerd/config.toml 644 71fe84c6c77d
kw_begin kubelet
kw_unit kubelet.service
kw_link /usr/local/bin/kubeadm /opt/kubewright/kubeadm-1.34.3/kubeadm
kw_link /usr/local/bin/kubelet /opt/kubewright/kubelet-1.34.3/kubelet
kw_link /usr/local/bin/kubectl /opt/kubewright/kubectl-1.34.3/kubectl
kw_begin kubelet
kw_keep /var/lib/kubelet/config.yaml
kw_keep /var/lib/kubewright/kubelet-config.yaml
kubeadm upgrade node phase kubelet-config
kw_write /var/lib/kubewright/kubelet-config.yaml 600 </var/lib/kubelet/config.yaml
kw_load 
kw_systemctl restart containerd.service
ctr plugins ls | grep -E '^io.containerd.grpc.v1 +cri .* ok *$' >/dev/null || kw_unit_failed containerd.service
kw_systemctl restart kubelet.service
kw_restarted containerd kubelet
)

# w1/update
(
kw_await_kubelet
)
