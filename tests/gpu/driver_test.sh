#!/usr/bin/env bash
# --device cuda with a working driver (the stand-in, under the real one's name) and with bad ones.
set -euo pipefail
export PATH=$DEVSAN_TOOLCHAIN/bin:$PWD/tree/bin:$PATH DEVSAN_CACHE_DIR=$TEST_TMPDIR/cache

out=$TEST_TMPDIR
program=tests/gpu/unseen_code.nvcc

# expect STATUS TEXT ARGUMENT...
expect() {
  local status=0
  sanitizer-run "${@:3}" >"$out/report" 2>&1 || status=$?
  if [[ $status != "$1" ]] || ! grep -q -- "$2" "$out/report"; then
    cat "$out/report" >&2
    echo "FAIL: ${*:3} gave status $status, and should give $1 and say: $2" >&2
    exit 1
  fi
}

# with_driver C-SOURCE: makes a libcuda.so.1 of it, and has programs find that.
with_driver() {
  mkdir -p "$out/bad"
  clang -xc - -shared -o "$out/bad/libcuda.so.1" <<<"$1"
  export LD_LIBRARY_PATH=$out/bad
}

mkdir "$out/good"
# Like a real driver it has every function. Those that the stand-in lacks must never be reached.
functions() { nm --dynamic --defined-only "$1" | awk '$3 ~ /^cu[A-Z]/ { print $3 }' | sort; }
ln -s "$PWD/tree/lib/devsan/libcuda-stand-in.so" "$out/good/libcuda.so.stand-in"
comm -23 <(functions tree/lib/devsan/driver/libcuda.so.1) <(functions "$out/good/libcuda.so.stand-in") |
  sed 's/.*/void &(void) { __builtin_trap(); }/' |
  clang -xc - -shared -o "$out/good/libcuda.so.1" -Wl,-soname,libcuda.so.1,--no-as-needed \
    -L"$out/good" -l:libcuda.so.stand-in
ln -s libcuda.so.1 "$out/good/libcuda.so"
ln -s "$PWD/tree/lib/devsan/devsan-codegen" "$out/good"
export LD_LIBRARY_PATH=$out/good
tests/harness/run-cases --device=cuda --verbose $program tests/driver_{api,launches}.nvcc
tests/harness/run-cases --device=cuda-emulated --filter='each_way|linked' tests/driver_launches.nvcc
expect 0 '2 launches of closed libraries ran unchecked' $program what_a_library_wrote_is_written

# Under any other name the library is the program's own, and must be checked.
mkdir "$out/own"
cp tests/gpu/libcublas_mock.so "$out/own/libown.so"
LD_PRELOAD=$out/own/libown.so expect 0 '3 launches' \
  $program what_a_library_wrote_is_written

kernels=(tests/gpu/kernels --size cpu --kernel saxpy --repeats 1)
expect 125 'too little memory .* --tool memcheck needs no shadow' \
  --device cuda-emulated --virtual-memory 11000000 "${kernels[@]}"
expect 0 '^saxpy' --device cuda-emulated --virtual-memory 11000000 --tool memcheck "${kernels[@]}"

# A GPU cannot see a deadlock, so a time limit has to end it.
deadlock=(--device cuda-emulated tests/synchronization.nvcc flag_that_nobody_raises)
expect 125 'WaitForFlag.*kernel-timeout' --kernel-timeout 1 "${deadlock[@]}"
expect 0 '^OK' "${deadlock[@]}" fixed

# call LIBRARY SYMBOL: as Python's ctypes would, with nothing linked.
clang -xc - -o "$out/call" -ldl <<'END'
#include <dlfcn.h>
int main(int count, char** words) {
  int (*function)(void*) = dlsym(dlopen(words[1], RTLD_NOW), words[2]);
  return function(0);
}
END
expect 125 'cuTensorMapEncodeTiled is not supported' "$out/call" libcuda.so.1 cuTensorMapEncodeTiled
expect 125 'cudaFreeMipmappedArray is not supported' \
  "$out/call" "$DEVSAN_TOOLCHAIN/targets/x86_64-linux/lib/libcudart.so" cudaFreeMipmappedArray
clang -xc - -shared -fPIC -nostartfiles -o "$out/bare.so" -L"$out/good" -lcuda \
  <<<'int cuLaunchGrid(void); int launch(void) { return cuLaunchGrid(); }'
expect 125 'cuLaunchGrid is not supported' "$out/call" "$out/bare.so" launch

# Code that reaches the driver before devsan can lead it elsewhere.
expect 0 'a device has several contexts' tests/driver_api.nvcc memory_of_a_destroyed_context fixed
early() {
  clang -xc - -shared -fPIC -o "$out/early.so" -L"$out/good" -lcuda "$@" <<'END'
int cuDriverGetVersion(int*), version;
__attribute__((constructor)) void start(void) { cuDriverGetVersion(&version); }
END
}
checked=(tests/driver_api.nvcc driver_is_not_initialized fixed)
early -nostartfiles
expect 125 'constructors of early.so' --preload-library "$out/early.so" "${checked[@]}"
early
expect 0 '^OK' --preload-library "$out/early.so" "${checked[@]}"
clang -xc - -o "$out/namespace" -D_GNU_SOURCE -ldl <<'END'
#include <dlfcn.h>
int main(int count, char** words) {
  void* library = dlmopen(LM_ID_NEWLM, words[1], RTLD_LAZY);
  return library == 0 || (count > 2 && dlclose(library) != 0);
}
END
expect 125 'opened with dlmopen' --require-cuda-init no "$out/namespace" libcuda.so.1
expect 125 'opened with dlmopen' --require-cuda-init no "$out/namespace" libcuda.so.1 close
expect 0 '' --require-cuda-init no "$out/namespace" libm.so.6

with_driver 'int cuLaunchInANewWay(void) { return 0; }'
expect 125 'cuLaunchInANewWay is not supported' \
  --device cpu "$out/call" "$out/bad/libcuda.so.1" cuLaunchInANewWay

with_driver 'int cuDriverGetVersion(int* version) { *version = 11080; return 0; }'
expect 125 'driver is too old: it supports CUDA 11.8.*use --device cpu' --device cuda "${kernels[@]}"
# The loader stops at this file, so the machine's own driver stays out of the test.
echo 'not a library' >"$out/bad/libcuda.so.1"
expect 125 'no NVIDIA driver was found.*use --device cpu' --device cuda "${kernels[@]}"
