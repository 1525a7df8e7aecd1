#!/bin/sh
# Runs a shell action or a custom playbook in the user's image, and leaves its outcome as the termination message.
# Arguments: the step's name, Fail or Warn, a writable folder, the file for the message.
step=$1 on_failure=$2 auth=$3 ending=$4
inputs=${0%/*}
work=$auth/.$step

finish() {
  [ "$on_failure" = Fail ] || exit 0
  exit "$1"
}

# The operator has put its own image in place of one that cannot be pulled.
if [ -n "$KUBEWRIGHT_UNAVAILABLE" ]; then
  printf 'kubewright/1 image\n%s\n' "$KUBEWRIGHT_UNAVAILABLE" | tee "$ending"
  finish 1
fi

# ssh takes a key only from a file that others cannot read.
if [ -f "$inputs/ssh-privatekey" ]; then
  rm -f "$auth/ssh-privatekey"
  (umask 077 && { cat "$inputs/ssh-privatekey" && echo; } >"$auth/ssh-privatekey")
fi

run() {
  if command -v bash >/dev/null; then
    bash -o errexit -o nounset -o pipefail "$1"
  else
    sh -eu "$1"
  fi
}

# As process 1, a shell hears SIGTERM only through a trap, and only while it waits.
trap 'exit 143' TERM
{
  run "$inputs/kubewright.$step.sh" 2>&1
  echo $? >"$work.status"
} | tee "$work.log" &
wait

read -r status <"$work.status" || status=1
{
  echo "kubewright/1 $status"
  [ "$status" = 0 ] || tail -n 40 "$work.log" | grep -v -F -f "$inputs/kubewright.secrets" | grep . | tail -n 6 | tail -c 1500
} >"$ending"
rm -f "$work.log"
finish "$status"
