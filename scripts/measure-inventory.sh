#!/bin/sh
# Times `validate` on Kubespray inventories of 5,000 hosts. Needs a build and GNU time.
set -eu
main=${1:-dist/bin/kubewright.js}
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT

mkdir "$folder/group_vars"
echo 'kube_pods_subnet: 10.0.0.0/10' >"$folder/group_vars/k8s_cluster.yml"
awk -v ini="$folder/hosts.ini" -v yaml="$folder/hosts.yaml" 'BEGIN {
  print "all:\n  hosts:" >yaml
  for (n = 0; n < 5000; n++) {
    ip = sprintf("198.18.%d.%d", n / 250, n % 250 + 1)
    printf "node%d ansible_host=%s ip=%s access_ip=%s\n", n, ip, ip, ip >ini
    printf "    node%d:\n      ansible_host: %s\n      ip: %s\n      access_ip: %s\n", n, ip, ip, ip >yaml
  }
  print "  children:" >yaml
  split("kube_control_plane etcd kube_node", groups)
  for (g = 1; g <= 3; g++) {
    printf "[%s]\n", groups[g] >ini
    printf "    %s:\n      hosts:\n", groups[g] >yaml
    for (n = (g < 3 ? 0 : 3); n < (g < 3 ? 3 : 5000); n++) {
      printf "node%d\n", n >ini
      printf "        node%d:\n", n >yaml
    }
  }
}'

for file in hosts.ini hosts.yaml; do
  for _ in 1 2 3 4 5; do
    env time -f "$file: %e s, %U s of user time, %M KB" node "$main" validate -f "$folder/$file" -o json >/dev/null
  done
done
