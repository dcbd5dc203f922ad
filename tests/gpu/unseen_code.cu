// Kernels that work together with a closed library. It needs a GPU's driver, or its stand-in.
#include "tests/gpu/closed_library.h"
#include "tests/harness/case.h"

constexpr int kCount = 64;

__global__ void Double(const int* in, int* out) { out[threadIdx.x] = 2 * in[threadIdx.x]; }

CASE(what_a_library_wrote_is_written) {
  Array<int> in(kCount), out(kCount);
  LibraryFill(in, kCount, 3, nullptr);
  LibraryFill(in, kCount / 2, 3, nullptr);
  Double<<<1, kCount>>>(in, out);
  return out.Holds(All(6));
}

__global__ void Copy(const int* in, int* out) {
  out[threadIdx.x] = in[threadIdx.x];  // BUG
}

// expect: out-of-bounds
TWINS(a_librarys_allocation_has_bounds) {
  // The driver may round it up.
  constexpr int kWords = 1 << 20;
  int* in = LibraryAllocate(kWords) + kWords - kCount;
  Array<int> out(kCount + 1, Zero);
  LibraryFill(in, kCount, 5, nullptr);
  Copy<<<1, kFixed ? kCount : kCount + 1>>>(in, out);
  return out.At(kCount - 1) == 5;
}

__global__ void Set(int* out, int value) {
  out[threadIdx.x] = value;  // BUG
}

// expect: stream-race
TWINS(a_librarys_wait_orders_streams) {
  Array<int> data(kCount);
  cudaStream_t first, second;
  cudaStreamCreate(&first);
  cudaStreamCreate(&second);
  Set<<<1, kCount, 0, first>>>(data, 1);
  if (kFixed) LibraryWait(first);
  Set<<<1, kCount, 0, second>>>(data, 2);
  return data.Holds(All(2));
}

CASE(copy_into_a_librarys_pinned_memory_waits) {
  int* result = LibraryAllocatePinned(kCount);
  Array<int> in(kCount, All(4)), out(kCount);
  Double<<<1, kCount>>>(in, out);
  cudaMemcpy(result, out, kCount * sizeof(int), cudaMemcpyDeviceToHost);
  cudaPointerAttributes attributes{};
  cudaPointerGetAttributes(&attributes, result);
  return result[kCount - 1] == 8 && attributes.type == cudaMemoryTypeHost;
}
