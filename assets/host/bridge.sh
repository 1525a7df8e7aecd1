#!/bin/bash
# The bridge pod network: writes this node's CNI configuration and keeps a route to every other node's pods.
set -uo pipefail
. /etc/kubewright/bridge.env
protocol=107 # Marks the routes that are ours.
declare -A known

family() { if [[ $1 == *:* ]]; then echo 6; else echo 4; fi; }

rule() {
  local program=$1 table=$2 chain=$3
  shift 3
  "$program" -w -t "$table" -C "$chain" "$@" 2>/dev/null || "$program" -w -t "$table" -A "$chain" "$@" || exit 1
}

for range in $POD_RANGES; do
  program=iptables
  [ "$(family "$range")" = 6 ] && program=ip6tables
  $program -w -t nat -N KUBEWRIGHT-POSTROUTING 2>/dev/null
  $program -w -N KUBEWRIGHT-FORWARD 2>/dev/null
  # Pods keep their addresses towards each other, and take the node's towards anything else.
  rule $program nat KUBEWRIGHT-POSTROUTING -s "$range" ! -d "$range" -j MASQUERADE
  rule $program nat POSTROUTING -j KUBEWRIGHT-POSTROUTING
  rule $program filter KUBEWRIGHT-FORWARD -s "$range" -j ACCEPT
  rule $program filter KUBEWRIGHT-FORWARD -d "$range" -j ACCEPT
  rule $program filter FORWARD -j KUBEWRIGHT-FORWARD
done

write_cni() {
  local range ranges= routes= mtu device path=/etc/cni/net.d/10-kubewright.conflist
  for range in $1; do
    ranges+="${ranges:+, }[{\"subnet\": \"$range\"}]"
    if [ "$(family "$range")" = 6 ]; then range=::/0; else range=0.0.0.0/0; fi
    routes+="${routes:+, }{\"dst\": \"$range\"}"
  done
  read -r _ device _ < <(ip -o address show to "$NODE_ADDRESS")
  read -r mtu <"/sys/class/net/$device/mtu" || exit 1
  mkdir -p "${path%/*}"
  cat >"$path.new" <<EOF
{
  "cniVersion": "0.4.0",
  "name": "kubewright",
  "plugins": [
    {
      "type": "bridge", "bridge": "cni0", "isGateway": true, "hairpinMode": true, "mtu": $mtu,
      "ipam": {"type": "host-local", "dataDir": "/run/kubewright-ipam", "ranges": [$ranges], "routes": [$routes]}
    },
    {"type": "portmap", "capabilities": {"portMappings": true}}
  ]
}
EOF
  mv -f "$path.new" "$path"
}

follow() {
  local event=$1 name=$2 ranges=$3 addresses=$4 range address
  if [ "$event" = DELETED ]; then
    for range in $ranges; do ip "-$(family "$range")" route flush exact "$range" proto $protocol; done
    unset "known[$name]"
  elif [ -n "$ranges" ] && [ "${known[$name]-}" != "$ranges $addresses" ]; then
    known[$name]="$ranges $addresses"
    if [ "$name" = "$NODE_NAME" ]; then write_cni "$ranges" && return; fi
    for range in $ranges; do
      for address in $addresses; do
        [ "$(family "$range")" != "$(family "$address")" ] || ip route replace "$range" via "$address" proto $protocol
      done
    done
  fi
}

nodes() { kubectl --kubeconfig /etc/kubernetes/kubelet.conf --server "$SERVER" --cache-dir /run/kubewright-ipam/.cache get nodes "$@"; }

while :; do
  # Routes to nodes that went away while nothing was watching.
  routed=$({ ip -4 route show proto $protocol && ip -6 route show proto $protocol; } 2>/dev/null | cut -d ' ' -f 1)
  if [ -n "$routed" ] && current=" $(nodes -o 'jsonpath={.items[*].spec.podCIDRs[*]}') "; then
    for range in $routed; do [[ $current == *" $range "* ]] || ip route del "$range" proto $protocol; done
  fi
  known=()
  while IFS='|' read -r event name ranges addresses; do follow "$event" "$name" "$ranges" "$addresses"; done < <(
    nodes --watch --output-watch-events -o 'jsonpath={.type}|{.object.metadata.name}|{.object.spec.podCIDRs[*]}|{.object.status.addresses[?(@.type=="InternalIP")].address}{"\n"}'
  )
  # The watch ends now and then, and at once while the API is away; back off before the next.
  sleep 1
done
