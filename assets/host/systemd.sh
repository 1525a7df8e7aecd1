# Asks systemd again, for up to WAIT seconds, while it is too busy to answer. Without this, silence would pass for "no".
# A request that timed out may have been carried out all the same; every verb that we use can be repeated.
systemctl() {
  local errors status deadline=$((SECONDS + WAIT))
  local silent='Connection (timed out|reset by peer|refused)|Transport endpoint is not connected|Failed to activate service|disconnected from message bus|Remote peer disconnected|D-Bus connection terminated'
  while :; do
    { errors=$(command systemctl "$@" 2>&1 >&3) && status=0 || status=$?; } 3>&1
    [ $status != 0 ] && [[ $errors =~ $silent ]] || break
    if [ $SECONDS -ge $deadline ]; then
      printf 'systemd-silent\n%s\n' "$errors" >&$script_errors
      exit 1
    fi
    sleep 0.5
  done
  [ -z "$errors" ] || echo "$errors" >&2
  return $status
}
# Callers hide what systemctl says about a unit, but this failure must be heard.
exec {script_errors}>&2
