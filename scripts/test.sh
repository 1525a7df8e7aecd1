#!/bin/bash
# Runs the unit tests, then the cluster tests. Arguments go to vitest.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/setup.sh

obstacle=$(lab_obstacle)
if [ -n "$obstacle" ] && [ "${CI-}" = true ]; then die "The cluster tests cannot run: $obstacle. With CI=true none may be skipped."; fi

[ -n "$obstacle" ] || ensure_packages "${TEST_PROGRAMS[@]}"
ensure_build

if [ -n "$obstacle" ]; then
  status=0
  run_project unit "$@" || status=$?
  say "Skipped all cluster tests (test/cluster), because $obstacle."
  command -v ansible-inventory >/dev/null || say 'Skipped the comparison with Ansible, because ansible-core is not installed.'
  command -v chromium >/dev/null || say "Skipped the run page's test, because chromium is not installed."
  exit $status
fi

# Arguments may select files of one project only. vitest fails if they select none of either.
projects=(unit cluster)
if [ $# -gt 0 ]; then
  unit_files=$(node_modules/.bin/vitest list --filesOnly --project unit "$@")
  cluster_files=$(node_modules/.bin/vitest list --filesOnly --project cluster "$@")
  [ -n "$unit_files" ] || projects=(cluster)
  [ -n "$cluster_files" ] || projects=(unit)
fi
for project in "${projects[@]}"; do run_project "$project" "$@"; done
