#!/usr/bin/env bash
# assemble_test.sh STRIDE OBJECT...: instruments the kernels in the object files for a GPU, and has
# ptxas assemble them for sm_75, sm_80 and sm_90. It takes every STRIDEth pair of a kernel and an
# architecture.
set -euo pipefail

PATH=$DEVSAN_TOOLCHAIN/bin:$PWD/tree/lib/devsan:$PATH
stride=$1
shift

assemble() {
  local image=$1 kernel=$2 architecture=$3 ptx=$TEST_TMPDIR/$BASHPID.ptx all_checks=15
  devsan-codegen --ptx "$architecture" $all_checks "$image" "$kernel" >"$ptx" || return
  # These instructions came with sm_80, so the kernel cannot run on sm_75 without devsan either.
  if ((architecture < 80)) && grep -qE '^[^/]*\b(redux|cp\.async|mbarrier)\.' "$ptx"; then return; fi
  ptxas -arch="sm_$architecture" "$ptx" -o /dev/null
}
export -f assemble

for object in "$@"; do
  image=$TEST_TMPDIR/$(basename "$object").fatbin
  llvm-objcopy --dump-section ".nv_fatbin=$image" "$object" /dev/null
  devsan-codegen --ptx 90 0 "$image" | while read -r kernel; do
    for architecture in 75 80 90; do echo "$image $kernel $architecture"; done
  done
done | sed -n "1~${stride}p" >"$TEST_TMPDIR/work"

[[ -s $TEST_TMPDIR/work ]]
# shellcheck disable=SC2016
xargs -P "$(nproc)" -L 1 bash -c 'assemble "$@" || { echo "FAILED: $*"; exit 1; }' - <"$TEST_TMPDIR/work"
echo "Assembled $(wc -l <"$TEST_TMPDIR/work") kernels."
