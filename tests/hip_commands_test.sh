#!/usr/bin/env bash
# The ways to build a HIP program, and what devsan says to each kind of bad input.
set -euo pipefail

PATH=$PWD/tree/bin:$PWD/tree/lib/devsan:$DEVSAN_TOOLCHAIN/bin:$PATH
rocm=$1
# shellcheck source=tests/package/expect.sh
source tests/package/expect.sh
export ROCM_PATH=$rocm DEVSAN_OPTIONS=--device=cpu
cc=(sanitizer-cc clang++ -fsanitize-device=memory -w)

cat >main.hip <<'END'
#include <hip/hip_runtime.h>
__device__ void Put(int* to);
__global__ void Overrun(int* out) { Put(out + threadIdx.x); }
__global__ void Assembly() { asm volatile("s_nop 0"); }
__global__ void Race(int* out) { *out = threadIdx.x; }
__global__ void Heap(void** out) { *out = malloc(4); }
int main(int argc, char** argv) {
  int* out;
  hipMalloc(&out, 4);
  if (argc == 1) Overrun<<<1, 2>>>(out);
  if (argc == 2) Assembly<<<1, 1>>>();
  if (argc == 3) hipModuleUnload(nullptr);
  if (argc == 4) Race<<<1, 2>>>(out);
  hipDeviceProp_t device;
  hipGetDeviceProperties(&device, 0);
  printf("%s has %d lanes\n", device.gcnArchName, device.warpSize);
}
END
printf '#include <hip/hip_runtime.h>\n__device__ void Put(int* to) { *to = 1; }\n' >put.hip

# Separate device compilation, through an archive, for two processors.
rdc=(-fgpu-rdc --offload-arch=gfx942:xnack+ --offload-arch=gfx1100)
expect 0 '^$' "${cc[@]}" "${rdc[@]}" -c main.hip put.hip
llvm-ar rc libput.a put.o
expect 0 '^$' "${cc[@]}" "${rdc[@]}" --hip-link main.o -L. -lput -lamdhip64 -o app
expect 1 'put\.hip:2:.*out-of-bounds write.*allocated here by hipMalloc' ./app
expect 1 'gfx1100 has 32 lanes' ./app
expect 1 'gfx942 has 64 lanes' sanitizer-run --virtual-arch gfx942 ./app

# Advice stays HIP's when a run is replayed or merged.
advice="help: put a tile's sync"
expect 1 "$advice" sanitizer-run --record race.trace --json race.json ./app 2 3 4
expect 1 "$advice" sanitizer-run --replay race.trace
expect 1 "$advice" sanitizer-run --merge race.json

expect 125 'has code for gfx.*--offload-arch=gfx90a' sanitizer-run --virtual-arch gfx90a ./app
expect 125 "inline GCN assembly 's_nop 0' at .*main\.hip:4; run this kernel on an AMD GPU" ./app 2
expect 125 'hipModuleUnload is not supported' ./app 2 3
if [[ ! -e /dev/kfd ]]; then expect 125 'no AMD GPU.*--device cpu' sanitizer-run --device hip ./app; fi

expect 0 '^$' "${cc[@]}" main.hip -o alone
expect 0 '^$' "${cc[@]}" -c main.hip -o alone.o
expect 1 'allocates memory.*--device cpu' devsan-codegen --code-object gfx90a 15 alone.o _Z4HeapPPv
expect 125 'nothing defines Put.*-fgpu-rdc' ./alone
expect 125 "unknown architecture 'sm_80'.*gfx90a" "${cc[@]}" --offload-arch=sm_80 main.hip
expect 125 'no HIP headers.*libamdhip64-dev' "${cc[@]}" --rocm-path=. main.hip
expect 125 'cannot compile HIP' sanitizer-cc g++ -fsanitize-device=memory main.hip

# Built by the compiler alone.
printf '#include <hip/hip_runtime.h>\n__global__ void Idle() {}\nint main() { Idle<<<1, 1>>>(); }\n' >plain.hip
expect 0 '' clang++ -w --rocm-path="$rocm" --offload-arch=gfx90a -nogpulib -O1 -D__AMDGCN_WAVEFRONT_SIZE=64 \
  -c plain.hip
expect 0 '' "${cc[@]}" plain.o -o plain
expect 125 'built without -fsanitize-device=memory.*sanitizer-cc' ./plain
