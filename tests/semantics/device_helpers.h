// What forms need on the device, beyond their one instruction.
#pragma once

#include <cuda_bf16.h>
#include <mma.h>

#include <cstdint>
#include <cstring>

namespace semantics {

namespace wmma = nvcuda::wmma;

inline constexpr int kBlockSize = 256;

__device__ inline float AsFloat(uint64_t bits) { return __uint_as_float(bits); }
__device__ inline double AsDouble(uint64_t bits) { return __longlong_as_double(bits); }
__device__ inline uint64_t BitsOf(float value) { return __float_as_uint(value); }
__device__ inline uint64_t BitsOf(double value) { return __double_as_longlong(value); }

__device__ inline uint64_t* SharedCell() {
  __shared__ uint64_t cells[kBlockSize];
  return &cells[threadIdx.x];
}

__device__ inline uint64_t InOwnSpace(const void* pointer) {
  return __isShared(pointer) ? __cvta_generic_to_shared(pointer)
                             : __cvta_generic_to_global(pointer);
}

// Random bits where `varying` says, and those of `fixed`.
struct Filling {
  uint64_t varying;
  uint64_t fixed;
};

constexpr uint64_t kEachByte = 0x0101010101010101;
constexpr uint64_t kEachHalf = 0x0001000100010001;
constexpr uint64_t kEachWord = 0x0000000100000001;
constexpr Filling kAny = {~0ULL, 0};
constexpr Filling kLarge = {0xffff * kEachWord, 0x7fff0000 * kEachWord};
constexpr Filling kCoarseE4m3 = {0x8c * kEachByte, 0x30 * kEachByte};
constexpr Filling kFineE4m3 = {0xbf * kEachByte, 0};
constexpr Filling kCoarseE5m2 = {0x86 * kEachByte, 0x38 * kEachByte};
constexpr Filling kFineE5m2 = {0x9f * kEachByte, 0x20 * kEachByte};
constexpr Filling kCoarseHalf = {0x8600 * kEachHalf, 0x3800 * kEachHalf};
constexpr Filling kFineHalf = {0x9fff * kEachHalf, 0x2000 * kEachHalf};
constexpr Filling kCoarseBfloat = {0x80c0 * kEachHalf, 0x3f00 * kEachHalf};
constexpr Filling kFineBfloat = {0x83ff * kEachHalf, 0x3c00 * kEachHalf};
constexpr Filling kCoarseFloat = {0x80c00000 * kEachWord, 0x3f000000 * kEachWord};
constexpr Filling kFineFloat = {0x83ffffff * kEachWord, 0x3c000000 * kEachWord};
constexpr Filling kCoarseDouble = {0x8018000000000000, 0x3fe0000000000000};
constexpr Filling kFineDouble = {0x803fffffffffffff, 0x3fc0000000000000};

// Out of line, to keep the many uses small.
__device__ __noinline__ inline uint64_t RandomWord(unsigned seed) {
  uint64_t x = ((blockIdx.x * blockDim.x + threadIdx.x) * 16 + seed + 1) * 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

__device__ inline uint64_t Fill(Filling filling, unsigned seed) {
  return (RandomWord(seed) & filling.varying) | filling.fixed;
}

template <typename T, int kCount>
__device__ uint64_t OnePerWarp(const T (&values)[kCount], int used = kCount) {
  const int wanted = (blockIdx.x * blockDim.x + threadIdx.x) / 32 % used;
  T chosen = values[0];
#pragma unroll
  for (int i = 1; i < kCount; ++i) chosen = i == wanted ? values[i] : chosen;
  return chosen;
}

// A square of 32 by 32 elements, each holding its index.
template <typename T>
__device__ __noinline__ const T* Numbered() {
  __shared__ alignas(32) T elements[32 * 32];
  for (int i = threadIdx.x; i < 32 * 32; i += kBlockSize) elements[i] = i;
  __syncthreads();
  return elements;
}

// Room for a matrix with rows of 32 elements.
template <int kWhich>
__device__ __noinline__ void* FilledMatrix(Filling filling) {
  __shared__ alignas(32) uint64_t words[2 * kBlockSize];
  words[threadIdx.x] = Fill(filling, kWhich);
  words[threadIdx.x + kBlockSize] = Fill(filling, kWhich + 8);
  __syncthreads();
  return words;
}

template <int kM, int kN, int kK, typename T, typename Sum, typename OrderOfA, typename OrderOfB>
__device__ uint64_t Product(Filling factors, Filling sums) {
  wmma::fragment<wmma::matrix_a, kM, kN, kK, T, OrderOfA> a;
  wmma::fragment<wmma::matrix_b, kM, kN, kK, T, OrderOfB> b;
  wmma::fragment<wmma::accumulator, kM, kN, kK, Sum> c;
  using Element = typename decltype(a)::storage_element_type;
  wmma::load_matrix_sync(a, static_cast<Element*>(FilledMatrix<0>(factors)), 32);
  wmma::load_matrix_sync(b, static_cast<Element*>(FilledMatrix<1>(factors)), 32);
  Sum* sum = static_cast<Sum*>(FilledMatrix<2>(sums));
  if (threadIdx.x < 32) {
    wmma::load_matrix_sync(c, sum, kN, wmma::mem_row_major);
    wmma::mma_sync(c, a, b, c);
    __syncwarp();
    wmma::store_matrix_sync(sum, c, kM, wmma::mem_col_major);
  }
  __syncthreads();
  uint64_t bits = 0;
  memcpy(&bits, &sum[threadIdx.x], sizeof(Sum));
  return bits;
}

}  // namespace semantics
