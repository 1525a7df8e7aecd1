# What Kubean's host-preparation playbooks do. Runs on a host, as root, in bash.

disable_firewalls() {
  local unit
  for unit in firewalld.service ufw.service; do
    systemctl cat "$unit" >/dev/null 2>&1 || continue
    systemctl disable --now "$unit"
    echo "Stopped and disabled $unit."
  done
}

# Moves a path aside, unless an earlier run has: the first copy is the original.
set_aside() {
  [ ! -e "$1" ] || [ -e "$1.bak" ] || mv "$1" "$1.bak"
}

put_back() {
  [ -e "$1.bak" ] || return 0
  rm -rf "$1"
  mv "$1.bak" "$1"
}

# Arguments: a name, 1 or 0 for dnf's signature check, then apt's source lines or dnf's base URLs. They replace the host's own repositories.
enable_repositories() {
  local name=$1 check=$2 index=0 url keys
  shift 2
  if command -v apt-get >/dev/null; then
    for url in "$@"; do
      case $url in deb\ * | deb-src\ *) ;; *) echo 'On this host each entry of repo_list must be a "deb ..." line.' >&2 && return 1 ;; esac
    done
    set_aside /etc/apt/sources.list
    mkdir -p /etc/apt/sources.list.d
    set_aside /etc/apt/sources.list.d
    mkdir -p /etc/apt/sources.list.d
    printf '%s\n' "$@" >"/etc/apt/sources.list.d/$name.list"
    apt-get update -q -o APT::Update::Error-Mode=any -o Acquire::Retries=3
  else
    set_aside /etc/yum.repos.d
    mkdir -p /etc/yum.repos.d
    # A mirror serves the distribution's packages, whose keys the host came with.
    keys=$(find /etc/pki/rpm-gpg -type f -printf 'file://%p ' 2>/dev/null || true)
    for url in "$@"; do
      printf '[%s-%s]\nname=%s %s\nbaseurl=%s\ngpgcheck=%s\ngpgkey=%s\n\n' "$name" $index "$name" $index "$url" "$check" "$keys"
      index=$((index + 1))
    done >"/etc/yum.repos.d/$name.repo"
    dnf clean all
    dnf makecache
  fi
}

restore_repositories() {
  put_back /etc/apt/sources.list
  put_back /etc/apt/sources.list.d
  put_back /etc/yum.repos.d
}

# On RHEL 8 without its own repositories, these packages clash with those of an offline repository.
remove_clashing_packages() {
  local package
  . /etc/os-release
  [ "$ID" = rhel ] && [ "${VERSION_ID%%.*}" = 8 ] || return 0
  for package in audit runc; do
    ! rpm -q "$package" >/dev/null || dnf remove -y "$package"
  done
}
