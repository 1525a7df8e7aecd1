# Makes a check pod's connections from inside its network namespace, since its image has no shell.
# Given: CONTAINER, TRIALS (an array of "NAME KIND ADDRESS PORT"), and DNS messages in base64: SMALL, LARGE, QUESTION.
# Prints a line with the name and the outcome of each trial.
set +e
pid=$(grep -ls "$CONTAINER" /proc/[0-9]*/cgroup | head -n 1 | cut -d / -f 3)
[ -n "$pid" ] || exit 0
resolver=$(sed -n 's/^nameserver //p' "/proc/$pid/root/etc/resolv.conf" | head -n 1)
echo "resolver $resolver"

inside() { timeout "$PATIENCE" nsenter -t "$pid" -n bash -c "$1" bash "${@:2}" 2>/dev/null; }
ask() { inside 'exec 3<>"/dev/tcp/$1/$2" && base64 -d <<<"$3" >&3 && read -r -N 1 _ <&3' "$@"; }

trial() {
  local header
  case $1 in
    connect) inside 'exec 3<>"/dev/tcp/$1/$2"' "$2" "$3" || { echo unreachable && return; } ;;
    ask) ask "$2" "$3" "$SMALL" || { echo unreachable && return; } ;;
    fill)
      ask "$2" "$3" "$SMALL" || { echo unreachable && return; }
      ask "$2" "$3" "$LARGE" || { ask "$2" "$3" "$SMALL" && echo small-only || echo unreachable; return; }
      ;;
    resolve)
      read -r -a header < <(inside 'exec 3<>"/dev/udp/$1/53" && base64 -d <<<"$2" >&3 && head -c 8 <&3' "$resolver" "$QUESTION" | od -An -tu1)
      [ ${#header[@]} = 8 ] || { echo unreachable && return; }
      # The eighth byte counts the answers.
      [ "${header[7]}" != 0 ] || { echo wrong-answer && return; }
      ;;
  esac
  echo ok
}

for each in "${TRIALS[@]}"; do
  read -r name kind address port <<<"$each"
  echo "$name $(trial "$kind" "$address" "$port")" &
done
wait
