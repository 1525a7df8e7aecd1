#!/bin/bash
# The bridge pod network: writes this node's CNI configuration and keeps a route to every other node's pods.
set -uo pipefail
. /etc/kubewright/bridge.env
protocol=107 # Marks the routes that are ours.
conflist=/etc/cni/net.d/10-kubewright.conflist
declare -A known gateways
written=

family() { if [[ $1 == *:* ]]; then echo 6; else echo 4; fi; }

rule() {
  local program=$1 table=$2 chain=$3
  shift 3
  "$program" -w -t "$table" -C "$chain" "$@" 2>/dev/null || "$program" -w -t "$table" -A "$chain" "$@" || exit 1
}

# Our chain follows the administrator's rules for particular traffic, and precedes one that turns everything away.
join_forward() {
  local rules ours barrier
  rules=$("$1" -w -S FORWARD | grep '^-A')
  ours=$(grep -nx -m 1 -- '-A FORWARD -j KUBEWRIGHT-FORWARD' <<<"$rules" | cut -d : -f 1)
  barrier=$(grep -nE -m 1 -- '^-A FORWARD (-m comment --comment ("[^"]*"|[^ ]+) )?-j (REJECT|DROP)' <<<"$rules" | cut -d : -f 1)
  if [ -z "$barrier" ]; then
    [ -n "$ours" ] || "$1" -w -A FORWARD -j KUBEWRIGHT-FORWARD
  elif [ -z "$ours" ] || [ "$ours" -gt "$barrier" ]; then
    [ -z "$ours" ] || "$1" -w -D FORWARD -j KUBEWRIGHT-FORWARD
    "$1" -w -I FORWARD "$barrier" -j KUBEWRIGHT-FORWARD
  fi
}

write_rules() {
  local range program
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
    join_forward $program || exit 1
  done
}

# A Node that is made again may get another range. Nothing reaches the pods of the old one until they start anew.
leave_old_range() {
  local sandbox
  [ -e /sys/class/net/cni0 ] && [ -f $conflist ] && ! grep -qF "\"${1%% *}\"" $conflist || return 0
  ip link delete cni0
  for sandbox in $(grep -hsoE '^[0-9a-f]{64}' /run/kubewright-ipam/kubewright/*); do
    ctr -n k8s.io tasks kill -s KILL "$sandbox"
  done
  rm -rf /run/kubewright-ipam/kubewright
}

write_cni() {
  local range ranges= routes= mtu device path=$conflist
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
  written=$(<"$path.new")
  mv -f "$path.new" "$path"
}

forget_route() {
  unset "gateways[$1]"
  ip "-$(family "$1")" route flush exact "$1" proto $protocol
}

take_range() {
  local range
  leave_old_range "$1"
  for range in $1; do
    # The range may have been another node's, whose route has then replaced the bridge's own.
    forget_route "$range"
    [ ! -e /sys/class/net/cni0 ] || [ -n "$(ip "-$(family "$range")" route show exact "$range")" ] || ip route add "$range" dev cni0
  done
  write_cni "$1"
}

follow() {
  local event=$1 name=$2 ranges=$3 addresses=$4 range address
  if [ "$event" = DELETED ]; then
    for range in $ranges; do forget_route "$range"; done
    unset "known[$name]"
  elif [ -n "$ranges" ] && [ "${known[$name]-}" != "$ranges $addresses" ]; then
    known[$name]="$ranges $addresses"
    if [ "$name" = "$NODE_NAME" ]; then take_range "$ranges" && return; fi
    for range in $ranges; do
      for address in $addresses; do
        [ "$(family "$range")" = "$(family "$address")" ] || continue
        gateways[$range]=$address
        ip route replace "$range" via "$address" proto $protocol
      done
    done
  fi
}

routed() { { ip -4 route show proto $protocol && ip -6 route show proto $protocol; } 2>/dev/null | cut -d ' ' -f 1; }

# A link that goes down takes its routes along, a flush takes the rules, and a clean-up the file. None tells us.
restore() {
  local range
  local -A present=()
  [ $((SECONDS - restored)) -ge 10 ] || return 0
  restored=$SECONDS
  write_rules
  if [ -n "$written" ] && [ "$written" != "$(cat $conflist 2>/dev/null)" ]; then
    mkdir -p ${conflist%/*} && echo "$written" >$conflist.new && mv -f $conflist.new $conflist
  fi
  for range in $(routed); do present[$range]=1; done
  for range in "${!gateways[@]}"; do
    [ -n "${present[$range]-}" ] || ip route replace "$range" via "${gateways[$range]}" proto $protocol
  done
}

follow_events() {
  local line= part event name ranges addresses
  while :; do
    if IFS= read -r -t 5 part; then
      IFS='|' read -r event name ranges addresses <<<"$line$part"
      line=
      follow "$event" "$name" "$ranges" "$addresses"
    elif [ $? -gt 128 ]; then
      line+=$part
    else
      return
    fi
    restore
  done
}

nodes() { kubectl --kubeconfig /etc/kubernetes/kubelet.conf --server "$SERVER" --cache-dir /run/kubewright-ipam/.cache get nodes "$@"; }

write_rules
restored=$SECONDS
while :; do
  # Routes to nodes that went away while nothing was watching.
  routed=$(routed)
  if [ -n "$routed" ] && current=" $(nodes -o 'jsonpath={.items[*].spec.podCIDRs[*]}') "; then
    for range in $routed; do [[ $current == *" $range "* ]] || forget_route "$range"; done
  fi
  known=()
  follow_events < <(
    nodes --watch --output-watch-events -o 'jsonpath={.type}|{.object.metadata.name}|{.object.spec.podCIDRs[*]}|{.object.status.addresses[?(@.type=="InternalIP")].address}{"\n"}'
  )
  # The watch ends now and then, and at once while the API is away; back off before the next.
  sleep 1
  restore
done
