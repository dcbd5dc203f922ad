// malloc, free, new and delete in kernels.
#include <new>

#include "tests/harness/case.h"

// Keeps the optimisers from removing an allocation that nothing else sees.
__device__ int* volatile kept;

template <bool kFixed>
__global__ void SumOwnArrays(int* out, int count) {
  int* mine = static_cast<int*>(malloc((kFixed ? count : count - 1) * sizeof(int)));
  for (int i = 0; i < count; ++i) mine[i] = i;  // BUG
  int sum = 0;
  for (int i = 0; i < count - 1; ++i) sum += mine[i];
  out[GlobalIndex()] = sum;
  free(mine);
}

// expect: out-of-bounds count=128 accesses.0.type=write
TWINS(overrun_before_free) {
  Array<int> out(128);
  SumOwnArrays<kFixed><<<2, 64>>>(out, 10);
  return out.Holds(All(36));
}

template <bool kFixed>
__global__ void ReadAfterFree(int* out) {
  volatile int* mine = static_cast<int*>(malloc(sizeof(int)));
  *mine = 7;
  if (!kFixed) free(const_cast<int*>(mine));
  *out = *mine;  // BUG
  if (kFixed) free(const_cast<int*>(mine));
}

// expect: use-after-free accesses.0.type=read
TWINS(read_after_free) {
  Array<int> out(1);
  ReadAfterFree<kFixed><<<1, 1>>>(out);
  return out.Holds(All(7));
}

__global__ void Make(int count, bool writes) {
  kept = new int[count];
  if (writes) kept[count - 1] = 5;
}

__global__ void Triple(int* out, int index) {
  *out = 3 * kept[index];  // BUG
}

// expect: uninitialized-read
TWINS(new_is_unwritten) {
  Array<int> out(1);
  Make<<<1, 1>>>(4, kFixed);
  Triple<<<1, 1>>>(out, 3);
  return out.Holds(All(15));
}

__global__ void Release() {
  free(kept);  // BUG
}

// expect: invalid-free cause=double-free
TWINS(free_twice) {
  Make<<<1, 1>>>(4, false);
  Release<<<1, kFixed ? 1 : 2>>>();
  return true;
}

__global__ void ReleaseInside(int offset) {
  free(kept + offset);  // BUG
}

// expect: invalid-free cause=interior-pointer
TWINS(free_inside) {
  Make<<<1, 1>>>(4, false);
  ReleaseInside<<<1, 1>>>(kFixed ? 0 : 1);
  return true;
}

__global__ void ReleaseHosts(int* pointer) {
  free(pointer);  // BUG
}

// expect: invalid-free cause=wrong-free-function
TWINS(free_what_the_host_allocated) {
  Array<int> hosts(4);
  ReleaseHosts<<<1, 1>>>(kFixed ? nullptr : static_cast<int*>(hosts));
  return true;
}

template <bool kFixed>
__global__ void RotateInBlock(int* out) {
  __shared__ int* all;
  if (threadIdx.x == 0) all = new int[64]();
  __syncthreads();
  all[threadIdx.x] = threadIdx.x;  // BUG
  if (kFixed) __syncthreads();
  out[(threadIdx.x + 32) % 64] = all[(threadIdx.x + 32) % 64];  // BUG
  __syncthreads();
  if (threadIdx.x == 0) delete[] all;
}

// expect: data-race
TWINS(race_on_the_heap) {
  Array<int> out(64);
  RotateInBlock<kFixed><<<1, 64>>>(out);
  return out.Holds(Index);
}

__global__ void MakeUnchecked(size_t size) {
  kept = static_cast<int*>(malloc(size));
  *kept = 1;  // BUG
}

// expect: invalid-address cause=null-pointer
TWINS(heap_is_finite) {
#ifdef __HIP__  // Its heap grows until the device's memory is full.
  MakeUnchecked<<<1, 1>>>(kFixed ? 9 << 20 : size_t{1} << 42);
#else
  if (kFixed) cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 << 20);
  MakeUnchecked<<<1, 1>>>(9 << 20);
#endif
  return true;
}

// options: --leak-check full
// expect: leak
TWINS(never_freed) {
  Make<<<1, 1>>>(4, false);  // MAYBE
  if (kFixed) Release<<<1, 1>>>();
  return true;
}
