#!/bin/bash
# Builds and runs the benchmark. `npm run bench -- --help` lists its arguments.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/setup.sh

[ -n "$(lab_obstacle)" ] || ensure_packages ssh=openssh-client
ensure_build
node_modules/.bin/tsc -p bench
exec node .bench/main.js "$@"
