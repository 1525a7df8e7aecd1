#!/bin/bash
# Runs the default stack on lab hosts, from upstream's own files and images or from a folder that holds them.
# Usage: test-upstream.sh [--artifacts DIR] [arguments for vitest]
set -euo pipefail
if [ "${1-}" = --artifacts ]; then
  # npm has changed to the checkout, and says where it was called from.
  KUBEWRIGHT_TEST_ARTIFACTS=$(cd "${INIT_CWD:-.}" && realpath -e "${2:?--artifacts needs a folder}")
  export KUBEWRIGHT_TEST_ARTIFACTS
  shift 2
fi
cd "$(dirname "$0")/.."
. scripts/setup.sh

obstacle=$(lab_obstacle)
[ -z "$obstacle" ] || die "The upstream tests cannot run: $obstacle."
ensure_packages ssh=openssh-client
ensure_build
run_project upstream --bail 1 "$@"
