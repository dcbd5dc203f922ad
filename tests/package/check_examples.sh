#!/usr/bin/env bash
# check_examples.sh PACKAGE: builds examples/ against the unpacked package, outside the checkout.
# The planted bugs must fail them. ./dev test-package runs it.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
package=$(realpath "$1")
# shellcheck source=tests/package/expect.sh
source "$root/tests/package/expect.sh"
tar -xf "$package"
cp -r "$root/examples/cmake" "$root/examples/bazel" .
cuda=$DEVSAN_TOOLCHAIN/targets/x86_64-linux
export DEVSAN_OPTIONS='--device cpu'
unset CC

check_cmake() {
  local build=$1
  shift
  expect 0 '' cmake -S cmake -B "$build" -G Ninja -DCMAKE_CUDA_ARCHITECTURES=80 \
    -DCMAKE_PREFIX_PATH="$scratch/devsan;$DEVSAN_TOOLCHAIN" "$@"
  expect 0 '' cmake --build "$build"
  expect 8 'reverse\.cu:[59].*data-race' ctest --test-dir "$build" --output-on-failure
}

check_cmake with-nvcc -DCMAKE_CXX_COMPILER=g++ -DCMAKE_CUDA_COMPILER=nvcc
expect 16 'Defects: 1[^0-9]' ctest --test-dir with-nvcc -T memcheck
expect 0 '' cmake -B with-nvcc -S cmake -DPLANT_BUG=OFF
expect 0 '' cmake --build with-nvcc
expect 0 '100% tests passed' ctest --test-dir with-nvcc -T memcheck

# CMake tries the compiler without a launcher, so it must be told where conda keeps CUDA.
check_cmake with-clang -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_CUDA_COMPILER=clang++ \
  -DCUDAToolkit_ROOT="$DEVSAN_TOOLCHAIN" \
  -DCMAKE_CUDA_FLAGS="-isystem $cuda/include -isystem $cuda/include/cccl -L$cuda/lib"

cd bazel
bazel_test=(bazel --batch --output_user_root="$scratch/bazel-output" test --test_output=errors)
for name in rules_cc rules_python bazel_skylib; do
  cp -r "$root/third_party/offline/$name" "$scratch"
  bazel_test+=("--override_repository=$name=$scratch/$name")
done
expect 3 'fill_test\.cu:6.*out-of-bounds.*correct_test +PASSED.*faulty_test +FAILED' \
  "${bazel_test[@]}" --test_env=DEVSAN_OPTIONS //...
