# Changes what a component has on the host, so that the change can be undone and the component taken away.
# components/NAME lists what it owns. undo/NAME exists from the first change until a commit or a rollback.
records=/var/lib/kubewright

kw_parent() { [ -d "${1%/*}" ] || mkdir -p "${1%/*}"; }

# Replaces PATH with standard input in one step.
kw_write() {
  local temporary=${1%/*}/.${1##*/}.new
  kw_parent "$1" && (umask 077 && exec cat >"$temporary") && chmod "$2" "$temporary" && sync -d "$temporary" && mv -fT "$temporary" "$1"
}

kw_membership() { echo "$1" | kw_write $records/membership 600; }

kw_begin() {
  list=$records/components/$1 undo=$records/undo/$1
  mkdir -p "$undo" $records/components
  rm -f "$undo/restarted"
  touch "$list" "$undo/paths"
  kw_keep "$list"
}

# Remembers how a path was before the change, unless an earlier try already did.
kw_keep() {
  local kept
  while IFS= read -r kept; do [ "$kept" != "$1" ] || return 0; done <"$undo/paths"
  if [ -e "$1" ] || [ -L "$1" ]; then cp -a --parents --remove-destination -- "$1" "$undo/"; fi
  echo "$1" >>"$undo/paths"
}

kw_listed() {
  local path
  while read -r _ path _; do [ "$path" != "$1" ] || return 0; done <"$list"
  return 1
}

kw_relist() {
  if kw_listed "$1"; then
    awk -v path="$1" '$2 != path' "$list" >"$undo/list"
    if [ $# -gt 1 ]; then echo "$2" >>"$undo/list"; fi
    mv -f "$undo/list" "$list"
  elif [ $# -gt 1 ]; then
    echo "$2" >>"$list"
  fi
}

# Takes a path over. What someone else had there is set aside, and comes back when the path is dropped.
kw_own() {
  if ! kw_listed "$2" && { [ -e "$2" ] || [ -L "$2" ]; }; then
    mkdir -p $records/displaced && cp -an --parents -- "$2" $records/displaced/ || [ -e "$records/displaced$2" ]
  fi
  kw_keep "$2"
  kw_relist "$2" "$*"
}

kw_file() {
  kw_own file "$1"
  printf %s "$3" | base64 -d | kw_write "$1" "$2"
}

kw_link() {
  kw_own link "$1" "$2"
  kw_parent "$1" && ln -sfn "$2" "$1.new" && mv -fT "$1.new" "$1"
}

# For programs that containers mount, where a symbolic link would dangle.
kw_copy() {
  kw_own copy "$1" "$2"
  kw_parent "$1" && rm -f "$1"
  ln "$2" "$1" 2>/dev/null || cp "$2" "$1"
}

kw_unit() { kw_relist "$1" "unit $1"; }

kw_release() {
  rm -f -- "$1"
  if [ -e "$records/displaced$1" ] || [ -L "$records/displaced$1" ]; then mv -fT "$records/displaced$1" "$1"; fi
  case $1 in /etc/systemd/system/*.d/*) rmdir "${1%/*}" 2>/dev/null || true ;; esac
}

kw_drop() {
  kw_keep "$1"
  kw_release "$1"
  kw_relist "$1"
}

kw_restarted() { for name; do touch "$records/undo/$name/restarted"; done; }

# Components commit side by side, and the rm of the Rust coreutils fails on a file that another rm has just taken.
kw_discard() { flock $records rm -rf "$@"; }

kw_commit() {
  local name target
  for name; do
    # Programs that only the previous state used.
    for target in $(awk '$3 { print $3 }' "$records/undo/$name$records/components/$name" 2>/dev/null); do
      grep -qsF " ${target%/*}/" $records/components/* || case $target in /opt/kubewright/*/*) kw_discard "${target%/*}" ;; esac
    done
    if [ -d "$records/undo/$name" ]; then mv -T "$records/undo/$name" "$records/undo/.$name.$$"; fi
  done
  kw_discard $records/undo/.[a-z]*
}

# Puts the files back. The caller restarts the units and then commits.
kw_restore() {
  local path undo=$records/undo/$1
  [ -f "$undo/paths" ] || return 0
  rm -f "$undo/restarted"
  while read -r path; do
    if [ -e "$undo$path" ] || [ -L "$undo$path" ]; then
      kw_parent "$path"
      cp -a --remove-destination "$undo$path" "${path%/*}/.restored" && mv -fT "${path%/*}/.restored" "$path"
    else
      rm -f -- "$path"
    fi
  done <"$undo/paths"
}

# Stops a component and takes all of it away.
kw_remove() {
  local kind path list=$records/components/$1
  [ -f "$list" ] || return 0
  while read -r kind path _; do
    if [ "$kind" = unit ] && [ -f "/etc/systemd/system/$path" ]; then
      systemctl disable -q --no-reload "$path"
      systemctl stop "$path" 2>&1 || ! systemctl -q is-active "$path"
      systemctl reset-failed "$path" 2>/dev/null || true
    fi
  done <"$list"
  while read -r kind path _; do [ "$kind" = unit ] || kw_release "$path"; done <"$list"
  rm -rf "$list" "$records/undo/$1"
}

# systemd finds a new unit by itself, unless it has already looked for one of that name.
kw_load() {
  local unit state
  for unit; do
    state=$(systemctl show -p FragmentPath,NeedDaemonReload "$unit")
    [[ $state == *"=/etc/systemd/system/$unit"* && $state == *Reload=no* ]] && continue
    systemctl daemon-reload
    return
  done
}

# Runs a systemctl verb, and on failure shows why.
kw_systemctl() {
  systemctl reset-failed "$2" 2>/dev/null || true
  systemctl "$1" "$2" 2>/dev/null || kw_unit_failed "$2"
}

kw_unit_failed() {
  echo "unit-failed $1" >&2
  journalctl --sync 2>/dev/null || true
  # What it wrote while this script watched, or else its last lines.
  local lines
  lines=$(journalctl -q -o cat --since "-$((SECONDS + 1))s" "_SYSTEMD_UNIT=$1" | tail -n 200) || true
  [ -n "$lines" ] || lines=$(journalctl -q -o cat -n 20 -u "$1") || true
  echo "$lines" >&2
  exit 1
}
