#!/usr/bin/env bash
# code_objects_test.sh STRIDE SOURCE...: builds the sources as HIP, instruments their kernels for
# gfx90a, gfx942 and gfx1100, links them and disassembles them. It takes every STRIDEth pair of a
# kernel and a processor.
set -euo pipefail

PATH=$DEVSAN_TOOLCHAIN/bin:$PWD/tree/bin:$PWD/tree/lib/devsan:$PATH
stride=$1
shift

check() {
  local object=$1 kernel=$2 processor=$3 code=$TEST_TMPDIR/$BASHPID all_checks=15 lanes=64
  [[ $processor == gfx9* ]] || lanes=32
  devsan-codegen --code-object "$processor" $all_checks "$object" "$kernel" >"$code" &&
    llvm-readelf --file-header --dyn-syms --notes "$code" >"$code.facts" &&
    llvm-objdump --disassemble "$code" >"$code.s" &&
    grep -q 'Type: *DYN' "$code.facts" &&
    grep -qF "$kernel.kd" "$code.facts" &&
    grep -q "amdhsa.target: *amdgcn-amd-amdhsa--$processor" "$code.facts" &&
    grep -q "wavefront_size: *$lanes" "$code.facts" &&
    ! grep -qE ' UND +[^ ]' "$code.facts" &&
    grep -q s_endpgm "$code.s" &&
    ! grep -qE '<unknown>|\.long' "$code.s"
}
export -f check

for source in "$@"; do
  object=$TEST_TMPDIR/$(basename "$source").o
  # Our textures need no image instructions, which gfx942 lacks.
  sanitizer-cc clang++ -fsanitize-device=memory -x hip --offload-arch=gfx90a,gfx942,gfx1100 \
    -U__HIP_NO_IMAGE_SUPPORT -std=c++20 -w -I. -c "$source" -o "$object"
  devsan-codegen --code-object gfx90a 0 "$object" | while read -r kernel; do
    for processor in gfx90a gfx942 gfx1100; do echo "$object $kernel $processor"; done
  done
done | sed -n "1~${stride}p" >"$TEST_TMPDIR/work"

[[ -s $TEST_TMPDIR/work ]]
# shellcheck disable=SC2016
xargs -P "$(nproc)" -L 1 bash -c 'check "$@" || { echo "FAILED: $*"; exit 1; }' - <"$TEST_TMPDIR/work"
echo "Linked and disassembled $(wc -l <"$TEST_TMPDIR/work") code objects."
