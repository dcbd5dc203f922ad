#!/usr/bin/env bash
# 100 million regular accesses take under a byte each, and replay in the memory that 3 million need.
set -euo pipefail

runfiles=$PWD
# shellcheck source=tests/package/expect.sh
source tests/package/expect.sh
PATH=$runfiles/tree/bin:$PATH

# Records $1 launches of 393,216 accesses, and sets $bytes and the replay's peak $kibibytes.
measure() {
  expect 0 '' sanitizer-run --device cpu --record run.trace "$runfiles/tests/trace/program.nvcc" saxpy "$1" 8
  expect 0 "checked $1 launches" /usr/bin/time -f %M -o memory \
    sanitizer-run --replay run.trace --html page.html --timeline time.json
  bytes=$(stat -c %s run.trace)
  kibibytes=$(<memory)
  echo "$(($1 * 393216)) accesses: $bytes bytes of trace, and $kibibytes KiB to replay it"
}

measure 8
least=$kibibytes
measure 256
expect 0 '' test "$bytes" -lt $((256 * 393216))
expect 0 '' test "$kibibytes" -lt $((least + 2048))
