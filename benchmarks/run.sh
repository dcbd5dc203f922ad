#!/usr/bin/env bash
# What ./dev bench runs. docs/development/benchmarks.md describes the method.
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C

sources=$PWD/benchmarks
tree=$PWD/tree
PATH=$tree/bin:$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export DEVSAN_CACHE_DIR=$scratch/cache

compile() {
  [[ -e $1 ]] || sanitizer-cc clang++ -fsanitize-device=memory -O2 "$sources/$1.cu" -o "$1" "${@:2}"
}

# A finding in these correct programs, or a wrong result, ends the benchmark.
checked() {
  sanitizer-run --device cpu --warnings-as-errors "$@" 2>log || {
    cat log >&2
    echo "bench: this failed: sanitizer-run $*" >&2
    return 1
  }
}

# Prints the median time of $1 runs of a command, in seconds.
seconds() {
  local runs=$1 run start
  shift
  for ((run = 0; run < runs; run++)); do
    start=$EPOCHREALTIME
    "$@" >&2
    echo "$start $EPOCHREALTIME"
  done | awk '{ printf "%.6f\n", $2 - $1 }' | sort -n | sed -n "$((runs / 2 + 1))p"
}

row() {
  awk "BEGIN { printf \"%-52s %9.2f %s\\n\", \"$1\", $2, \"$3\" }"
}

time_peers() {
  touch {pocl,oclgrind}.times
  # The system's compiler, because the toolchain's does not see the system's OpenCL.
  if ! PATH=/usr/bin:/bin c++ -O2 -std=c++17 "$sources/opencl_host.cc" -lOpenCL -o opencl_host 2>log; then
    echo "Skipped Oclgrind and PoCL: they need a C++ compiler and OpenCL (Debian: ocl-icd-opencl-dev)."
    return
  fi
  local pocl=(/etc/OpenCL/vendors/pocl*.icd)
  if [[ -e ${pocl[0]} ]]; then
    OCL_ICD_VENDORS=${pocl[0]} POCL_CACHE_DIR=$scratch/pocl-cache \
      ./opencl_host --repeats 21 <"$sources/kernels.cl" >pocl.times
  else
    echo "Skipped PoCL: it is not installed (Debian: pocl-opencl-icd)."
  fi
  if command -v oclgrind >/dev/null; then
    # It interprets, so it needs no warm-up. It knows no locks, and reports that kernel.
    oclgrind --data-races --log oclgrind.log ./opencl_host --warm-ups 0 --repeats 1 \
      <"$sources/kernels.cl" >oclgrind.times
  else
    echo "Skipped Oclgrind: it is not installed (Debian: oclgrind)."
  fi
}

# A core of a virtual machine changes its speed from second to second, with its host's other work.
# So the two sides take turns, and each kernel's best turn counts.
time_scaling() {
  local round jobs
  touch {1,2}-jobs.times
  (($(nproc) > 1)) || return 0
  for ((round = 0; round < 15; round++)); do
    for jobs in 1 2; do checked --jobs $jobs ./kernels --repeats 5 >>$jobs-jobs.times; done
  done
}

kernels() {
  compile kernels
  checked ./kernels --repeats 21 >all.times
  checked --tool memcheck ./kernels --repeats 21 >memcheck.times
  time_scaling
  time_peers
  awk -f "$sources/kernel_table.awk" {all,memcheck,1-jobs,2-jobs,oclgrind,pocl}.times
}

overheads() {
  local value plain flagged
  compile overheads
  value=$(checked ./overheads launch)
  row "a small launch" "$value" us
  value=$(checked ./overheads round-trip)
  row "a small launch, and waiting for it" "$value" us
  value=$(seconds 11 checked ./overheads start)
  row "start-up with a warm cache" "1000 * $value" ms
  value=$(checked ./overheads shadow)
  row "shadow memory for each byte, all checks" "$value" bytes

  local cuda=$DEVSAN_TOOLCHAIN/targets/x86_64-linux
  plain=$(seconds 3 clang++ -O2 -c "$sources/kernels.cu" --cuda-gpu-arch=sm_80 \
    --cuda-path="$DEVSAN_TOOLCHAIN" -isystem "$cuda/include" -isystem "$cuda/include/cccl" \
    -Wno-unknown-cuda-version)
  flagged=$(seconds 3 sanitizer-cc clang++ -fsanitize-device=memory -O2 -c "$sources/kernels.cu")
  row "compile time with the flag, against without" "$flagged / $plain" times
}

thrust() {
  local value
  compile thrust_sort
  value=$(seconds 1 checked ./thrust_sort)
  row "first run of a Thrust sort, cold cache" "$value" s
}

libraries() {
  local cuda=$DEVSAN_LIBRARIES/targets/x86_64-linux times ours theirs small
  compile libraries -std=c++20 -isystem "$cuda/include" -L"$cuda/lib/stubs" -lcublas \
    "$DEVSAN_LIBRARIES/lib/libopenblas64_.a" -lpthread
  # OpenBLAS is to choose its own best kernels.
  times=$(checked env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE -u OPENBLAS_NUM_THREADS -u OMP_NUM_THREADS ./libraries)
  read -r ours theirs small <<<"$times"
  row "cublasSgemm of 2048 cubed, all checks" "1000 * $ours" ms
  row "the same, against OpenBLAS" "$ours / $theirs" times
  row "a small cublasSgemm, all checks" "$small" us
}

python() {
  local python=$DEVSAN_PYTHON/bin/python script=$sources/frameworks.py plain value ours theirs
  export TRITON_CACHE_DIR=$scratch/triton
  checked "$python" "$script" one_kernel
  plain=$(seconds 7 "$python" -c 'import torch')
  value=$(seconds 7 checked "$python" "$script" one_kernel)
  row "a script with one Triton kernel, beyond import torch" "$value - $plain" s
  value=$(checked "$python" "$script" first_product)
  row "first launch of a Triton matrix product" "$value" s
  value=$(checked "$python" "$script" small_operator)
  read -r theirs ours <<<"$value"
  row "one small operator, beyond CPU tensors" "1e6 * ($ours - $theirs)" us
  value=$(checked "$python" "$script" forward_pass)
  read -r theirs ours <<<"$value"
  row "an encoder's forward pass, against CPU tensors" "$ours / $theirs" times
}

# grow LABEL KIND COUNT [OPTIONS]: does a tenth of the work, and then all of it.
grow() {
  local small large
  small=$(checked "${@:4}" ./growth "$2" $(($3 / 10)))
  large=$(checked "${@:4}" ./growth "$2" "$3")
  awk -v label="$1" '{
    memory = $2 < 1 ? "-" : sprintf("%.1f", $4 / $2)
    printf "%-36s %8.2f %8.0f %14.1f %16s\n", label, $3, $4, $3 / $1, memory
  }' <<<"$small $large"
}

growth() {
  compile growth
  printf '%-36s %8s %8s %14s %16s\n' "against a tenth of the work" s MiB "time grew by" "memory grew by"
  grow "a million launches" launches 1000000
  grow "a million live allocations" allocations 1000000
  grow "30 million faulty accesses" faults 30000000 --error-exitcode 0
  grep -q 'seen 30000000 times' log || { cat log >&2 && return 1; }
  grow "a 4 GiB buffer, memcheck" buffer 4096 --tool memcheck --virtual-memory 8GiB
  if (($(awk '/^MemAvailable/ { print $2 }' /proc/meminfo) > 19 << 20)); then
    grow "a 4 GiB buffer, all checks" buffer 4096 --virtual-memory 8GiB
  else
    echo "Skipped the buffer with all checks: it needs 19 GiB of free memory."
  fi
}

# Prints the registers, the bytes of spills and the instructions of kernel $2 in the PTX file $1.
# Further arguments go to ptxas.
assemble() {
  local size
  ptxas -arch=sm_90 -v "${@:3}" --entry "$2" "$1" -o kernel.cubin 2>log || { cat log >&2 && return 1; }
  size=$(llvm-size -A kernel.cubin | awk -v section=".text.$2" '$1 == section { print $2 }')
  awk -v size="$size" '
    / spill stores/ && spills == "" { spills = $5 }
    /Used .* registers/ { registers = $5 }
    END { printf "   %5d %6d %6d", registers, spills, size / 16 }' log
}

gpu_code() {
  local codegen=$tree/lib/devsan/devsan-codegen kernel checks lean
  nvcc -arch=sm_90 -ptx "$sources/kernels.cu" -o plain.ptx
  printf '%-10s%22s%22s%22s\n' "sm_90" "plain" "memcheck" "all checks"
  printf '%-10s' kernel
  printf '   %5s %6s %6s' regs spills instr regs spills instr regs spills instr
  echo
  "$codegen" --ptx 90 0 plain.ptx >names
  while read -r kernel; do
    [[ $kernel != *hold_stream* ]] || continue
    printf '%-10s' "$(llvm-cxxfilt --no-params "$kernel")"
    assemble plain.ptx "$kernel"
    for checks in 1 15; do
      "$codegen" --ptx 90 $checks plain.ptx "$kernel" >checked.ptx
      "$sources/register_limit" <checked.ptx >lean.ptx
      lean=$(assemble lean.ptx "$kernel" | awk '{ print $1 }')
      assemble checked.ptx "$kernel" --maxrregcount "$("$sources/register_limit" "$lean")"
    done
    echo
  done <names
}

all_parts=(kernels overheads thrust libraries python growth gpu-code)
parts=("${@:-${all_parts[@]}}")
for part in "${parts[@]}"; do
  if [[ " ${all_parts[*]} " != *" $part "* ]]; then
    echo "bench: unknown part '$part'; the parts are: ${all_parts[*]}" >&2
    exit 2
  fi
done
echo "$(sed -n 's/^model name.*: //p' /proc/cpuinfo | sort -u), $(nproc) cores"
for part in "${parts[@]}"; do
  echo
  "${part//-/_}"
done
