# Lets the cluster through firewalld, and closes it again. Ports go into services and pod traffic into policies of our
# own, because firewalld merges plain ports with the administrator's, after which nobody can tell whose they are.
# Given: FIREWALL_PORTS, FIREWALL_CLIENT_PORTS, FIREWALL_RANGES, FIREWALL_ZONES (where "@default" is the default zone).
opened=/var/lib/kubewright/firewall
definitions=(/etc/firewalld/{services/kubewright{,-client},policies/kubewright-{pods,host}}.xml)
# Exists from before a change of the definitions until firewalld has loaded them.
runtime_before=/run/kubewright/firewalld-runtime

# An opening is a port, such as 179/tcp, or the number of an IP protocol.
service_xml() {
  local opening
  echo '<service>'
  for opening; do
    if [[ $opening == */* ]]; then
      echo "  <port port=\"${opening%/*}\" protocol=\"${opening#*/}\"/>"
    else
      echo "  <protocol value=\"$opening\"/>"
    fi
  done
  echo '</service>'
}

# Takes the egress zone, then the ends of a packet at which one of the cluster's ranges lets it pass.
policy_xml() {
  local range end family
  echo "<policy target=\"CONTINUE\"><ingress-zone name=\"ANY\"/><egress-zone name=\"$1\"/>"
  for range in $FIREWALL_RANGES; do
    if [[ $range == *:* ]]; then family=ipv6; else family=ipv4; fi
    for end in "${@:2}"; do echo "  <rule family=\"$family\"><$end address=\"$range\"/><accept/></rule>"; done
  done
  echo '</policy>'
}

definition() {
  case ${1##*/} in
    kubewright.xml) service_xml $FIREWALL_PORTS ;;
    kubewright-client.xml) service_xml $FIREWALL_CLIENT_PORTS ;;
    kubewright-pods.xml) policy_xml ANY source destination ;;
    kubewright-host.xml) policy_xml HOST source ;;
  esac
}

# Runs the given firewall command, and prints each setting of each zone as "ZONE OPTION=VALUE" or "ZONE OPTION".
zone_settings() {
  "$@" --list-all-zones | awk '
    /^[^ \t]/ { zone = $1; next }
    /^\t/ { print zone, option "=" substr($0, 2); next }
    $1 == "rich" { option = "rich-rule"; next }
    $2 == "yes" { sub(/:$/, "", $1); print zone, $1; next }
    $1 ~ /s:$/ { option = substr($1, 1, length($1) - 2); for (i = 2; i <= NF; i++) print zone, option "=" $i }'
}

lists() { grep -qFx -- "$2" <<<"$1"; }

note_runtime() {
  [ ! -f $runtime_before ] || return 0
  install -d -m 700 ${runtime_before%/*}
  zone_settings firewall-cmd >$runtime_before.new
  mv -f $runtime_before.new $runtime_before
}

# Before version 2, a reload also empties all of iptables: Services, network policies and the rules of other programs.
reload_keeping_iptables() {
  local program saved witness=KUBEWRIGHT-RELOAD
  local -A rules=()
  # With the iptables backend, firewalld's own new rules are among them.
  if ! grep -qsE '^\s*FirewallBackend\s*=\s*iptables' /etc/firewalld/firewalld.conf; then
    for program in iptables ip6tables; do
      saved=$($program-save 2>/dev/null) && [[ $saved == *$'\n-A '* ]] || continue
      rules[$program]=$saved
      [[ $saved == *":$witness "* ]] || $program -w -N $witness
    done
  fi
  firewall-cmd -q --reload
  for program in "${!rules[@]}"; do
    $program -w -X $witness 2>/dev/null || $program-restore -w <<<"${rules[$program]}" ||
      echo "The rules of $program are left to those who wrote them."
  done
}

# Only a reload loads a definition. It also drops what was set without --permanent, which may be the way in for SSH.
reload_firewall() {
  local after verb zone setting
  reload_keeping_iptables
  after=$(zone_settings firewall-cmd)
  while read -r verb zone setting; do
    firewall-cmd -q "--zone=$zone" "--$verb-$setting" || echo "the zone $zone is not as before the reload: $setting"
  done < <(
    grep -vFxf $runtime_before <<<"$after" | sed 's/^/remove /' || true
    grep -vFx -- "$after" $runtime_before | sed 's/^/add /'
  )
  rm $runtime_before
}

open_firewall() {
  local path default zones zone range scope settings policies
  # Newer units count as started before the daemon answers.
  until firewall-cmd -q --state 2>/dev/null; do
    [ $SECONDS -lt "$WAIT" ] || { echo 'firewalld does not answer: firewall-cmd --state failed.' && exit 1; }
    sleep 0.5
  done
  for path in "${definitions[@]}"; do
    [ ! -f "$path" ] || [ "$(<"$path")" != "$(definition "$path")" ] || continue
    note_runtime
    mkdir -p "${path%/*}"
    definition "$path" >"$path.new"
    sync -d "$path.new"
    mv -f "$path.new" "$path"
  done
  # Before version 0.9 there are no policies, and a trusted destination is enough.
  if policies=$(firewall-cmd --get-active-policies 2>/dev/null); then
    lists "$policies" kubewright-pods && lists "$policies" kubewright-host || note_runtime
  fi
  [ ! -f $runtime_before ] || reload_firewall

  default=$(firewall-cmd --get-default-zone)
  zones=${FIREWALL_ZONES//@default/$default}
  for scope in --permanent ''; do
    settings=$(zone_settings firewall-cmd $scope)
    for zone in $zones; do
      lists "$settings" "$zone service=kubewright" || firewall-cmd -q $scope "--zone=$zone" --add-service=kubewright ||
        [ $? = 112 ] # The zone has been deleted since.
    done
    if [ -n "$FIREWALL_CLIENT_PORTS" ] && [[ " $zones " != *" $default "* ]]; then
      lists "$settings" "$default service=kubewright-client" || firewall-cmd -q $scope --add-service=kubewright-client
    fi
    for range in $FIREWALL_RANGES; do
      # A range that the administrator has bound to a zone stays there, and a reset leaves it.
      [[ $settings$'\n' != *" source=$range"$'\n'* ]] || continue
      [ -z "$scope" ] || echo "range $range" >>$opened
      firewall-cmd -q $scope --zone=trusted "--add-source=$range"
    done
  done
}

# Takes the option that removes a service, then the firewall command.
remove_openings() {
  local remove_service=$1 settings zone setting kind value
  shift
  settings=$(zone_settings "$@")
  while read -r zone setting; do
    case $setting in service=kubewright | service=kubewright-client) "$@" -q "--zone=$zone" "$remove_service=${setting#*=}" ;; esac
  done <<<"$settings"
  [ -f $opened ] || return 0
  while read -r kind value; do
    if [ "$kind" = range ]; then
      ! lists "$settings" "trusted source=$value" || "$@" -q --zone=trusted "--remove-source=$value"
    else
      # Records of the first release also name plain openings in the default zone.
      [[ $value == */* ]] || kind=protocol
      ! "$@" -q "--query-$kind=$value" || "$@" -q "--remove-$kind=$value"
    fi
  done < <(sort -u $opened)
}

close_firewall() {
  [ -f $opened ] || [ -f "${definitions[0]}" ] || [ -f $runtime_before ] || return 0
  if systemctl -q is-active firewalld; then
    remove_openings --remove-service firewall-cmd --permanent
    remove_openings --remove-service firewall-cmd
    note_runtime
    rm -f "${definitions[@]}"
    reload_firewall
  elif command -v firewall-offline-cmd >/dev/null; then
    remove_openings --remove-service-from-zone firewall-offline-cmd
    rm -f "${definitions[@]}" $runtime_before
  fi
}
