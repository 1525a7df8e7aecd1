# Runs a script as a transient unit, which outlives the connection, and gives its output and status.
# Given: SCRIPT (in base64), LIMIT (the seconds that it may take), GOING_DOWN (the status for a host that shuts down).
job=$(mktemp -d /run/kubewright/job.XXXXXX) && printf %s "$SCRIPT" | base64 -d >"$job/script" || exit 1

# systemd may start the unit although its answer never came. Whoever makes the folder "claim" first decides whether
# the script runs, and the unit holds a lock for as long as it does.
echo '{
  flock 7 && mkdir "$1/claim" || exit
  flock -s -o /run/kubewright/busy bash "$1/script" >"$1/out" 2>"$1/err" 7<&-
  echo $? >"$1/status"
  rm "$1/script"
} 7<"$0"' >"$job/start"
systemd-run --quiet --wait --collect --unit "kubewright-${job##*/}" -p "RuntimeMaxSec=$LIMIT" \
  /bin/bash "$job/start" "$job" </dev/null 2>"$job/launch"

if mkdir "$job/claim" 2>/dev/null; then
  rm "$job/script"
  { echo job-not-started && cat "$job/launch"; } >"$job/err"
  : >"$job/out"
else
  flock "$job/start" true
fi
[ "$(systemctl is-system-running 2>/dev/null)" != stopping ] || exit "$GOING_DOWN"
status=1
[ ! -s "$job/status" ] || read -r status <"$job/status"
cat "$job/out"
cat "$job/err" >&2
rm -rf "$job"
exit "$status"
