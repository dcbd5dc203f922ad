#!/usr/bin/env bash
# Takes the test programs with their sources, and runs every case live and replayed.
set -euo pipefail

programs=()
for file in "$@"; do [[ $file == *.cu ]] || programs+=("$file"); done
exec tests/harness/run-cases --sanitizer-run=tree/bin/sanitizer-run --replay --verbose "${programs[@]}"
