#!/bin/bash
# Runs ShellCheck on every script, and on those that the golden tests render from the TypeScript source.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/setup.sh

ensure_packages shellcheck=shellcheck

shellcheck --shell=bash --external-sources --exclude=SC1091 .ci/run scripts/*.sh assets/{lab,operator}/*.sh

# Host scripts are sent joined, so each uses variables that another sets (SC2154), and `a= b=` clears two (SC1007).
joined=(--shell=bash --severity=warning '--exclude=SC2154,SC1007')
for script in assets/host/*.sh; do
  case ${script##*/} in
    backup.sh) intended=SC2145 ;; # The first argument is the value of --endpoints, and the others follow it.
    os-settings.sh) intended=SC2034 ;; # systemd.sh reads WAIT.
    reset.sh) intended=SC2010 ;; # It asks only whether a folder holds more than lost+found.
    *) intended= ;;
  esac
  shellcheck "${joined[@]}" ${intended:+"--exclude=$intended"} "$script"
done

# These include reset.sh, and a rendered list may have one item (SC2043).
shellcheck "${joined[@]}" --exclude=SC2010,SC2043 test/golden/scripts/*.sh
