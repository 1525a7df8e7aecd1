# Before version 2, firewalld empties all of iptables whenever it starts, reloads or stops. kube-proxy and the pod
# network write their rules again by themselves; this brings back those of host ports.
shopt -s nullglob

nat_rules() {
  iptables -w -t nat -S "$1"
  ip6tables -w -t nat -S "$1"
} 2>/dev/null

# Takes a verb of CNI, and the runtime's record of a pod's network, which is JSON in one line.
portmap() {
  local name version mappings netns=/nonexistent
  [[ $2 =~ \"networkName\":(\"[^\"]*\") ]] && name=${BASH_REMATCH[1]}
  [[ $2 =~ \"cniVersion\":(\"[^\"]*\") ]] && version=${BASH_REMATCH[1]}
  [[ $2 =~ \"portMappings\":\[[^]]*\] ]] && mappings=${BASH_REMATCH[0]}
  # The plugin insists on a network namespace, and works only in the host's.
  CNI_COMMAND=$1 CNI_CONTAINERID=$id CNI_NETNS=$netns CNI_IFNAME=eth0 CNI_PATH=/opt/cni/bin /opt/cni/bin/portmap \
    <<<"{\"type\":\"portmap\",\"name\":$name,\"cniVersion\":$version,\"runtimeConfig\":{$mappings},\"prevResult\":${2##*\"result\":}"
}

restore_host_ports() {
  local paths=(/var/lib/cni/results/*-eth0) path record id rules running
  [ ${#paths[@]} -gt 0 ] || return 0
  for path in $(grep -lsF '"portMappings":[{' "${paths[@]}"); do
    record=$(cat "$path") && [[ $record =~ \"containerId\":\"([0-9a-f]+)\" ]] || continue
    id=${BASH_REMATCH[1]}
    [[ ${rules=$(nat_rules CNI-HOSTPORT-DNAT)} != *$id* ]] || continue
    # Records outlive their pods across a reboot.
    [[ ${running=$(ctr --connect-timeout 1s -n k8s.io tasks ls -q 2>/dev/null)} == *$id* ]] || continue
    portmap ADD "$record" >/dev/null && echo "The host ports of the sandbox $id are back."
    [ -f "$path" ] || portmap DEL "$record"
  done
}

while sleep 5; do
  restore_host_ports
done
