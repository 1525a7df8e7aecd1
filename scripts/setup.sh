# Set-up that the tests, the demo and CI share. Source it from the root of the checkout.

say() { printf '\n==> %s\n' "$*" >&2; }

die() {
  printf '%s\n' "$*" >&2
  exit 1
}

# Prints why this user cannot start a lab here, or nothing.
lab_obstacle() {
  if [ "$(uname -s)" != Linux ]; then
    echo 'the lab needs Linux'
  elif [ "$(id -u)" != 0 ]; then
    echo 'the lab needs root'
  fi
}

# Takes PROGRAM=PACKAGE pairs, and prints the packages whose programs are missing.
missing_packages() {
  local pair
  for pair; do command -v "${pair%%=*}" >/dev/null || echo "${pair#*=}"; done
}

ensure_packages() {
  local missing
  mapfile -t missing < <(missing_packages "$@")
  [ ${#missing[@]} -gt 0 ] || return 0
  command -v apt-get >/dev/null || die "This machine has no apt. Install ${missing[*]}, then run the same command."
  say "Installing ${missing[*]}"
  apt-get update -q
  DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}"
}

# `npm ci` builds too. The copy of the lock file says what node_modules was made from.
install_modules() {
  say 'Installing npm packages and building'
  npm ci --include=dev --no-audit --no-fund
  cp package-lock.json node_modules/.kubewright-lock
}

# True also for a node_modules that was installed by hand, unless the lock file has changed since.
modules_are_current() {
  [ -x node_modules/.bin/tsc ] && [ -x node_modules/.bin/vitest ] || return 1
  if [ -f node_modules/.kubewright-lock ] && cmp -s package-lock.json node_modules/.kubewright-lock; then return 0; fi
  [ -f node_modules/.package-lock.json ] && [ ! package-lock.json -nt node_modules/.package-lock.json ]
}

ensure_build() {
  modules_are_current || install_modules
  npm run --silent build
}

TEST_PROGRAMS=(ssh=openssh-client git=git ansible-inventory=ansible-core)
# Ubuntu has Chromium only as a snap.
if grep -qs '^ID=debian' /etc/os-release; then TEST_PROGRAMS+=(chromium=chromium); fi

run_project() { node_modules/.bin/vitest run --project "$@"; }
