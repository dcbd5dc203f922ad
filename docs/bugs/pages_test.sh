#!/usr/bin/env bash
# Keeps the pages true: each program draws the report that its page shows, and none once the page's
# fix is applied. To rewrite the reports: ./dev bazel run //docs/bugs:pages_test
set -euo pipefail

runfiles=$PWD
# shellcheck source=tests/package/expect.sh
source tests/package/expect.sh
PATH=$runfiles/tree/bin:$DEVSAN_TOOLCHAIN/bin:$PATH
fence='```'

block() { sed -n "/^$fence$2\$/,/^$fence\$/{/^$fence/!p}" "$1"; }
without_addresses() { sed -E 's/0x[0-9a-f]{7,}/ADDRESS/g'; }

# check STATUS PROGRAM: leaves the report, without its summary, in $report.
check() {
  echo "$2" >app.cu
  expect 0 '' sanitizer-cc clang++ -fsanitize-device=memory app.cu -o app
  expect "$1" '' sanitizer-run --device cpu --jobs 1 --log-file log ./app
  report=$(sed '/^devsan: summary:/,$d' log)
}

for page in "$runfiles"/docs/bugs/*.md; do
  echo "${page##*/}"
  program=$(block "$page" cuda)
  check 1 "$program"
  if [[ -n ${BUILD_WORKSPACE_DIRECTORY-} ]]; then
    text=$(<"$page")
    after=${text#*"$fence"text}
    printf '%s\n' "${text%%"$fence"text*}${fence}text" "$report" "$fence${after#*"$fence"}" \
      >"$BUILD_WORKSPACE_DIRECTORY/docs/bugs/${page##*/}"
  else
    diff <(block "$page" text | without_addresses) <(without_addresses <<<"$report")
  fi

  old=$(block "$page" diff | grep -v '^+' | cut -c2-)
  new=$(block "$page" diff | grep -v '^-' | cut -c2-)
  check 0 "${program/"$old"/"$new"}"
  expect 0 '' test -z "$report"
done
