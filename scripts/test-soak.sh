#!/bin/bash
# Runs the long cluster tests. Arguments go to vitest.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/setup.sh

obstacle=$(lab_obstacle)
[ -z "$obstacle" ] || die "The soak tests cannot run: $obstacle."
ensure_packages "${TEST_PROGRAMS[@]}"
ensure_build
run_project soak "$@"
