# Holds the host's writer lock for as long as heartbeats arrive on standard input.
# Given: RUN (this run's id), HOLDER (who runs it), AGAIN (1 when the run lost its connection and comes back).
install -d -m 700 /run/kubewright && cd /run/kubewright || exit 1
exec 8>>lock
if [ "$AGAIN" = 1 ] && [ -e run ]; then
  if [ "$(cat run)" != "$RUN" ]; then
    echo "refused $(cat holder)"
    exit
  fi
  # The host has not noticed that our earlier connection is gone.
  flock -n 8 || { grep -qs kubewright-frame "/proc/$(cat pid)/cmdline" && kill "$(cat pid)"; }
fi
if ! flock -w 2 8; then
  echo "refused $(cat holder)"
  exit
fi
echo "$RUN" >run
echo "$HOLDER" >holder
echo "$BASHPID" >pid
# Commands of an earlier run hold this file until they end.
if ! flock -n busy true 8>&-; then
  echo waiting
  until flock -w 1 busy true 8>&-; do
    while read -r -t 0; do read -r _ || exit; done
  done
fi
echo locked
while read -r -t 45 _; do :; done
