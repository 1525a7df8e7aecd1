#!/bin/bash

# cp1/renew
(
kubeadm kubeconfig user --config /etc/kubewright/kubeadm.yaml --org system:nodes --client-name system:node:cp1 --validity-period 8760h
)

# w1/renew
(
kubeadm kubeconfig user --config /etc/kubewright/kubeadm.yaml --org system:nodes --client-name system:node:w1 --validity-period 8760h
)

# cp1/restart
(
systemctl stop kubelet.service
    trap 'systemctl start kubelet.service' EXIT
    rm -f /var/lib/kubelet/pki/kubelet.{crt,key}
      pids=$(for pod in kube-apiserver kube-controller-manager kube-scheduler; do kw_pid_of "$pod"; done)
      [ -z "$pids" ] || kill $pids || true
      for pid in $pids; do kw_await kw_gone "$pid"; done
    echo "stopped $(date +%s%3N)"
    kw_systemctl start kubelet.service
    kw_await_kubelet
)

# cp1/restart
(
for pod in kube-apiserver kube-controller-manager kube-scheduler; do kw_await_pod "$pod"; done
)

# w1/restart
(
systemctl stop kubelet.service
    trap 'systemctl start kubelet.service' EXIT
    rm -f /var/lib/kubelet/pki/kubelet.{crt,key}
      pids=$(for pod in ; do kw_pid_of "$pod"; done)
      [ -z "$pids" ] || kill $pids || true
      for pid in $pids; do kw_await kw_gone "$pid"; done
    echo "stopped $(date +%s%3N)"
    kw_systemctl start kubelet.service
    kw_await_kubelet
)
