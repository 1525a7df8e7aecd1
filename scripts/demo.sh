#!/bin/bash
# Installs a cluster on three lab hosts, and has a pod on one worker call a Service on the other.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/setup.sh

lab=.lab/demo
kubewright() { node dist/bin/kubewright.js "$@"; }
kubectl() { ssh -F $lab/ssh_config cp1 "kubectl --kubeconfig /etc/kubernetes/admin.conf --namespace demo ${*@Q}"; }

obstacle=$(lab_obstacle)
[ -z "$obstacle" ] || die "The demo cannot run: $obstacle."
ensure_packages ssh=openssh-client
ensure_build

say 'Starting three blank hosts'
kubewright lab up --dir $lab --control-planes 1 --workers 2

say 'Installing Kubernetes'
kubewright apply -f $lab/cluster.yaml --yes

say 'Starting a web server on w2 and a client on w1'
kubectl apply -f - <scripts/demo.yaml
if ! kubectl wait --for=condition=Ready --timeout=120s pod/web pod/client; then
  kubectl describe pods >&2
  die 'The pods did not become ready.'
fi
kubectl get pods -o wide

url=http://web.demo.svc.cluster.local
say "client: wget $url"
# kube-proxy writes the Service's rules a moment after its pod is ready.
deadline=$((SECONDS + 90))
until answer=$(kubectl exec client -- busybox timeout 5 busybox wget -q -O - $url 2>&1); do
  [ $SECONDS -lt $deadline ] || die "The client on w1 got no answer from $url: $answer"
done
echo "$answer"

cat <<TEXT

The cluster is running. From $PWD, as root:

  Use it:     ssh -F $lab/ssh_config cp1 kubectl --kubeconfig /etc/kubernetes/admin.conf get pods -A
  Or:         (umask 077; node dist/bin/kubewright.js kubeconfig -f $lab/cluster.yaml > .lab/demo.kubeconfig)
  Check it:   node dist/bin/kubewright.js status -f $lab/cluster.yaml
  Change it:  edit $lab/cluster.yaml, then node dist/bin/kubewright.js apply -f $lab/cluster.yaml
  Remove it:  node dist/bin/kubewright.js lab down --dir $lab
TEXT
