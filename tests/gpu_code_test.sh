#!/usr/bin/env bash
# What a GPU gets for the kernels of gpu_code.ptx: ptxas accepts it, and it has their CHECK lines.
set -euo pipefail

PATH=$DEVSAN_TOOLCHAIN/bin:$DEVSAN_TOOLCHAIN/libexec/llvm:$PWD/tree/lib/devsan:$PATH
source=tests/gpu_code.ptx
no_checks=0 all_checks=15

for kernel in $(devsan-codegen --ptx 90 $no_checks $source); do
  for checks in $no_checks $all_checks; do
    devsan-codegen --ptx 90 "$checks" $source "$kernel" >"$TEST_TMPDIR/$kernel.$checks.ptx"
    ptxas -arch=sm_90 "$TEST_TMPDIR/$kernel.$checks.ptx" -o /dev/null
  done
done
cat "$TEST_TMPDIR"/*.$no_checks.ptx | FileCheck $source
