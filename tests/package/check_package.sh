#!/usr/bin/env bash
# check_package.sh [PARTS]: uses devsan as a new team would. ./dev test-package runs it.
#
# It clones these sources from a git URL, makes the package there, and removes the clone. Then it
# builds examples/ against the unpacked package. The planted bugs must fail them.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck source=tests/package/expect.sh
source "$root/tests/package/expect.sh"
cuda=$DEVSAN_TOOLCHAIN/targets/x86_64-linux
export DEVSAN_OPTIONS='--device cpu'
unset CC
demo_finding='demo\.cu:10:.*out-of-bounds'

make_package() {
  # A repository of its own, so that changes which are not committed yet are tested too.
  git init --quiet --bare origin.git
  git --git-dir=origin.git --work-tree="$root" add --all
  git --git-dir=origin.git --work-tree="$root" -c user.name=test -c user.email=test@example.com \
    -c commit.gpgsign=false commit --quiet --no-verify --message=snapshot
  git clone --quiet "file://$scratch/origin.git" clone
  local status=0
  clone/dev install installed && clone/dev package devsan.tar.xz || status=$?
  cp -r clone/examples/. .
  (cd clone && bazel clean --expunge)
  rm -rf clone
  [[ $status == 0 ]]
  tar -xf devsan.tar.xz
  expect 0 '^$' diff -r installed devsan
}

check_install() {
  expect 0 '' installed/bin/sanitizer-cc clang++ -fsanitize-device=memory demo.cu -o demo
  expect 1 "$demo_finding" installed/bin/sanitizer-run ./demo

  # Checking an nvcc binary needs no environment, and no library but the C library.
  expect 0 '' nvcc -lineinfo demo.cu -o plain-demo
  expect 1 "$demo_finding" env -i "$scratch/devsan/bin/sanitizer-run" --device cpu ./plain-demo
  # Nor does a Python script need anything installed.
  cp "$root"/tests/python/{driver_kernels.py,plugin/script.py} .
  expect 1 'fill\.cu:7:.*out-of-bounds.*1 error, 1 warning' \
    env -i "$scratch/devsan/bin/sanitizer-run" --device cpu "$DEVSAN_PYTHON_TOOLS/bin/python" -B script.py
  local file
  # The plugin is loaded by the user's clang, and shares its C++ library.
  find devsan -type f -executable ! -name mark-plugin.so | while read -r file; do
    llvm-readelf --dynamic "$file" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'
  done | sort -u >needed
  expect 0 '^((ld-linux-x86-64|lib(c|dl|m|pthread|rt))\.so\.[0-9]\s*)+$' cat needed
  find devsan -type f -executable -exec llvm-readelf --dynamic {} + >sections
  expect 1 '' grep -E 'RPATH|RUNPATH' sections
}

build_with_cmake() {
  local build=$1
  shift
  expect 0 '' cmake -S cmake -B "$build" -G Ninja -DCMAKE_CUDA_ARCHITECTURES=80 \
    -DCMAKE_PREFIX_PATH="$scratch/devsan;$DEVSAN_TOOLCHAIN" "$@"
  expect 0 '' cmake --build "$build"
  expect 8 'reverse\.cu:[59].*data-race' ctest --test-dir "$build" --output-on-failure
}

check_cmake() {
  # CMake tries the compiler without a launcher, so it must be told where conda keeps CUDA.
  build_with_cmake with-clang -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_CUDA_COMPILER=clang++ \
    -DCUDAToolkit_ROOT="$DEVSAN_TOOLCHAIN" \
    -DCMAKE_CUDA_FLAGS="-isystem $cuda/include -isystem $cuda/include/cccl -L$cuda/lib"
  build_with_cmake with-nvcc -DCMAKE_CXX_COMPILER=g++ -DCMAKE_CUDA_COMPILER=nvcc

  local build
  for build in with-clang with-nvcc; do
    expect 16 'Defects: 1[^0-9]' ctest --test-dir $build -T memcheck
    expect 0 '' cmake -S cmake -B $build -DPLANT_BUG=OFF
    expect 0 '' cmake --build $build
    expect 0 '100% tests passed.*Memory checking results:\s*$' ctest --test-dir $build -T memcheck
  done
}

# The commands of docs/from-compute-sanitizer.md, on a project that knows nothing of devsan.
check_ctest() {
  mkdir unchanged
  cat >unchanged/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.20)
project(unchanged NONE)
include(CTest)
add_test(NAME clean COMMAND ${PROGRAM} fit)
add_test(NAME one COMMAND ${PROGRAM} overrun overrun)
add_test(NAME two COMMAND ${PROGRAM} overrun leak)
END
  expect 0 '' nvcc -lineinfo "$root/tests/launcher/program.cu" -o program
  expect 0 '' cmake -S unchanged -B unchanged/build -G Ninja -DPROGRAM="$scratch/program" \
    -DMEMORYCHECK_TYPE=CudaSanitizer -DMEMORYCHECK_COMMAND="$scratch/devsan/bin/sanitizer-run"
  expect 16 '#1: clean [. ]*Passed.*#2: one [. ]*Defects: 1[^0-9].*#3: two [. ]*Defects: 2[^0-9]' \
    ctest --test-dir unchanged/build -T memcheck
}

check_bazel() (
  cd bazel
  # Bazel's own rules would download these.
  for name in rules_cc rules_python bazel_skylib; do
    cp -r "$root/third_party/offline/$name" "$scratch"
    echo "common --override_repository=$name=$scratch/$name"
  done >>.bazelrc
  printf '%s\n' "startup --output_base=$scratch/bazel-output" \
    'test --test_output=errors --test_env=DEVSAN_OPTIONS' >>.bazelrc
  trap 'bazel shutdown' EXIT
  expect 3 'fill_test\.cu:8.*out-of-bounds.*correct_test +PASSED.*faulty_test +FAILED' bazel test //...
  expect 3 'fill_test\.cu:8.*out-of-bounds.*plain_test +FAILED' \
    bazel test --run_under=@devsan//:sanitizer-run //:plain_test
  expect 3 'fill_test\.cu:8.*out-of-bounds.*plain_test +FAILED' \
    bazel test --run_under="$scratch/devsan/bin/sanitizer-run" //:plain_test
)

check_mpi() {
  local mpi run=devsan/bin/sanitizer-run
  mpi=$(dirname "$(dirname "$(command -v mpirun)")")
  local mpirun=(mpirun --allow-run-as-root --host localhost:3 --bind-to none
    --mca pml ob1 --mca btl 'self,sm' -n 3)
  cat >ranks.cu <<'END'
// An MPI program in which rank N writes N numbers past the end of an array.
#include <mpi.h>

#include <cstdio>

__global__ void Fill(int* numbers, int value) { numbers[threadIdx.x] = value; }

int main(int argc, char** argv) {
  constexpr int kCount = 8;
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int* numbers = nullptr;
  cudaMalloc(&numbers, kCount * sizeof(int));
  Fill<<<1, kCount + rank>>>(numbers, rank);
  int first = 0;
  cudaMemcpy(&first, numbers, sizeof first, cudaMemcpyDeviceToHost);
  int sum = 0;
  MPI_Reduce(&first, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0) std::printf("sum %d\n", sum);
  return MPI_Finalize();
}
END
  expect 0 '' nvcc -lineinfo ranks.cu -o ranks -I"$mpi/include" -L"$mpi/lib" -lmpi -Xlinker -rpath="$mpi/lib"

  expect 0 'sum 3' "${mpirun[@]}" $run --error-exitcode 0 --json report.json ./ranks
  expect 0 '^report.rank0.json\sreport.rank1.json\sreport.rank2.json$' ls report.*
  expect 0 '0 errors' $run --merge report.rank0.json
  local merged='ranks\.cu:[0-9:]+ error: out-of-bounds.*seen 3 times on ranks 1-2.*1 error.*3 launches'
  expect 1 "$merged" $run --merge report.rank*.json
  expect 1 "$merged" $run "${mpirun[@]}" ./ranks
  expect 1 'out-of-bounds' "${mpirun[@]}" $run ./ranks
}

# Runs the workflow's own commands. The toolchain stands for the environment that it installs.
check_workflow() (
  expect 0 '^$' actionlint github-actions.yml
  export RUNNER_TEMP=$scratch/runner URL=file://$scratch/devsan.tar.xz
  export CMAKE_PREFIX_PATH=$DEVSAN_TOOLCHAIN CXX=g++
  mkdir "$RUNNER_TEMP"
  cp -r cmake checkout
  cd checkout
  git init --quiet
  step() { yq ".jobs.check.steps[] | select(.name == \"$1\") | .run" ../github-actions.yml; }
  expect 0 '' bash -eo pipefail -c "$(step 'Unpack devsan')"
  expect 0 '' bash -eo pipefail -c "$(step Build)"
  expect 1 'reverse\.cu:[59].*data-race' bash -eo pipefail -c "$(step Test)"
  expect 0 '^data-race reverse\.cu$' yq -p json -o yaml \
    '.runs[].results[] | .ruleId + " " + .locations[0].physicalLocation.artifactLocation.uri' devsan.sarif
)

all_parts=(install cmake ctest bazel mpi workflow)
parts=("${@:-${all_parts[@]}}")
for part in "${parts[@]}"; do
  if [[ " ${all_parts[*]} " != *" $part "* ]]; then
    echo "test-package: unknown part '$part'; the parts are: ${all_parts[*]}" >&2
    exit 2
  fi
done
make_package
for part in "${parts[@]}"; do "check_$part"; done
