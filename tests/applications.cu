// Bugs as they occur in real programs, and correct programs that look suspicious.
#include <cstdint>

#include "tests/harness/case.h"

template <typename Function>
int SumOver(int begin, int end, Function term) {
  int sum = 0;
  for (int i = begin; i < end; ++i) sum += term(i);
  return sum;
}

__device__ int SumOverWarp(int value) {
  for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(kAllLanes, value, step);
  return value;
}

template <bool kFixed>
__global__ void SumQuads(const float* in, float* out, int count) {
  const int quad = GlobalIndex();
  if (4 * quad >= count) return;
  if (kFixed && 4 * quad + 4 > count) {
    float rest = 0;
    for (int i = 4 * quad; i < count; ++i) rest += in[i];
    out[quad] = rest;
    return;
  }
  const float4 v = reinterpret_cast<const float4*>(in)[quad];  // BUG
  out[quad] = v.x + v.y + v.z + v.w;
}

// Only the first of the four floats is checked against the count.
// expect: out-of-bounds
TWINS(vector_load_past_tail) {
  const int count = 1003, quads = (count + 3) / 4;
  const auto input = [](int i) { return i < count ? i % 17 : 0; };
  Array<float> in(count, input), out(quads);
  SumQuads<kFixed><<<(quads + 63) / 64, 64>>>(in, out, count);
  return out.Holds([&](int quad) { return SumOver(4 * quad, 4 * quad + 4, input); });
}

__global__ void MirrorTiles(const short* in, float* out) {
  extern __shared__ float tile[];
  tile[threadIdx.x] = 0.5f * in[GlobalIndex()];  // BUG
  __syncthreads();
  out[GlobalIndex()] = tile[127 - threadIdx.x];  // BUG
}

// expect: out-of-bounds accesses.0.type=write
// expect: out-of-bounds accesses.0.type=read
TWINS(dynamic_shared_sized_for_narrow_type) {
  Array<short> in(512, [](int i) { return 3 * i; });
  Array<float> out(512);
  MirrorTiles<<<4, 128, 128 * (kFixed ? sizeof(float) : sizeof(short))>>>(in, out);
  return out.Holds([](int i) { return 1.5f * (i ^ 127); });
}

constexpr int kWidth = 20, kPitch = 22;

__device__ bool On16Bytes(const void* p) { return reinterpret_cast<uintptr_t>(p) % 16 == 0; }

template <bool kFixed>
__global__ void SpreadRows(const float* packed, float* table) {
  const float* from = packed + blockIdx.x * kWidth;
  float* to = table + blockIdx.x * kPitch;
  const int t = threadIdx.x;
  if (On16Bytes(from) && (!kFixed || On16Bytes(to))) {
    if (t >= kWidth / 4) return;
    reinterpret_cast<float4*>(to)[t] = reinterpret_cast<const float4*>(from)[t];  // BUG
  } else if (t < kWidth) {
    to[t] = from[t];
  }
}

// The wide path checks the alignment of the source, but not of the destination.
// expect: misaligned-access
TWINS(vector_store_to_unaligned_row) {
  Array<float> packed(8 * kWidth, [](int i) { return i + 1; }), table(8 * kPitch, Zero);
  SpreadRows<kFixed><<<8, 32>>>(packed, table);
  return table.Holds(
      [](int i) { return i % kPitch < kWidth ? i / kPitch * kWidth + i % kPitch + 1 : 0; });
}

template <bool kFixed>
__device__ int SumOverBlock(int value, int* scratch) {
  value = SumOverWarp(value);
  if (threadIdx.x % 32 == 0) scratch[threadIdx.x / 32] = value;  // BUG
  __syncthreads();
  int total = 0;
  for (int warp = 0; warp < 4; ++warp) total += scratch[warp];  // BUG
  if (kFixed) __syncthreads();
  return total;
}

template <bool kFixed>
__global__ void RowSpread(const int* in, int* out) {
  __shared__ int scratch[4];
  const int x = in[GlobalIndex()];
  const int mean = SumOverBlock<kFixed>(x, scratch) / 128;                    // BUG
  const int spread = SumOverBlock<kFixed>((x - mean) * (x - mean), scratch);  // BUG
  if (threadIdx.x == 0) out[blockIdx.x] = spread;
}

// The second sum overwrites the scratch while other warps still read the first.
// expect: data-race
TWINS(shared_scratch_reused_without_barrier) {
  const auto input = [](int i) { return i * 7 % 53; };
  Array<int> in(512, input), out(4);
  RowSpread<kFixed><<<4, 128>>>(in, out);
  return out.Holds([&](int row) {
    const int mean = SumOver(128 * row, 128 * row + 128, input) / 128;
    return SumOver(128 * row, 128 * row + 128,
                   [&](int i) { return (input(i) - mean) * (input(i) - mean); });
  });
}

__global__ void Brighten(uint8_t* pixels, uint16_t* squares) {
  if (threadIdx.x >= 5) return;
  const int i = blockIdx.x * 5 + threadIdx.x;
  const uint8_t value = pixels[i] + blockIdx.x;
  pixels[i] = value;
  squares[i] = value * value;
}

// Rows of odd length: blocks share words, but never a byte.
CASE(blocks_write_bytes_of_one_word) {
  Array<uint8_t> pixels(120, [](int i) { return i + 1; });
  Array<uint16_t> squares(120);
  Brighten<<<24, 32>>>(pixels, squares);
  const auto want = [](int i) { return i + 1 + i / 5; };
  return pixels.Holds(want) && squares.Holds([&](int i) { return want(i) * want(i); });
}

template <bool kFixed>
__device__ void TileDifferences(const int* in, int* out, int i, int count, int* tile) {
  if (!kFixed && i >= count) return;
  const int t = threadIdx.x;
  if (i < count) tile[t] = in[i];
  __syncthreads();  // BUG
  if (i < count) out[i] = tile[t] - (t > 0 ? tile[t - 1] : 0);
}

template <bool kFixed>
__global__ void Differences(const int* in, int* out, int count) {
  __shared__ int tile[128];
  for (int start = 0; start < count; start += 128) {
    TileDifferences<kFixed>(in, out, start + threadIdx.x, count, tile);
    __syncthreads();  // BUG
  }
}

// In the short last tile, idle threads leave the helper and wait at the caller's barrier.
// expect: barrier-divergence
TWINS(helper_returns_before_barrier) {
  const int count = 2 * 128 + 45;
  Array<int> in(count, [](int i) { return i * i; }), out(count, Zero);
  Differences<kFixed><<<1, 128>>>(in, out, count);
  return out.Holds([](int i) { return i % 128 > 0 ? 2 * i - 1 : i * i; });
}

template <bool kFixed>
__global__ void BlockTotals(const int* in, int* out, int count) {
  __shared__ int slots[4];
  const int i = GlobalIndex();
  const int value = SumOverWarp(i < count ? in[i] : 0);
  if (threadIdx.x % 32 == 0 && (kFixed || i < count)) slots[threadIdx.x / 32] = value;
  __syncthreads();
  if (threadIdx.x != 0) return;
  int total = 0;
  // NOLINTNEXTLINE(modernize-loop-convert)
  for (int warp = 0; warp < 4; ++warp) total += slots[warp];  // BUG
  out[blockIdx.x] = total;
}

// Warps wholly past the end skip their store, yet every slot is added up.
// expect: uninitialized-read
TWINS(idle_warp_leaves_shared_slot_unset) {
  const int count = 2 * 128 + 40;
  const auto input = [](int i) { return i < count ? 1 + i % 11 : 0; };
  Array<int> in(count, input), out(3);
  BlockTotals<kFixed><<<3, 128>>>(in, out, count);
  return out.Holds([&](int block) { return SumOver(128 * block, 128 * block + 128, input); });
}

template <bool kFixed>
__global__ void GrandTotal(const int* in, int* subtotals, unsigned* tickets, int* out) {
  const int value = SumOverWarp(in[GlobalIndex()]);
  if (threadIdx.x != 0) return;
  subtotals[blockIdx.x] = value;  // BUG
  __threadfence();
  if (atomicAdd(tickets, 1U) != 11) return;
  if (kFixed) __threadfence();
  int total = 0;
  for (int block = 0; block < 12; ++block) total += subtotals[block];  // BUG
  *out = total;
}

// expect: data-race
TWINS(last_block_reads_without_fence) {
  const auto input = [](int i) { return i % 29; };
  Array<int> in(384, input), subtotals(12, Zero), out(1);
  Array<unsigned> tickets(1, Zero);
  GrandTotal<kFixed><<<12, 32>>>(in, subtotals, tickets, out);
  return out.At(0) == SumOver(0, 384, input);
}

template <bool kFixed>
__global__ void GroupPeak(const int* in, int* out) {
  __shared__ volatile int best[64];
  const int t = threadIdx.x;
  best[t] = in[GlobalIndex()];
  __syncthreads();
  if (t >= 32) return;
  for (int half = 32; half > 0; half /= 2) {
    if (t < half) {
      const int mine = best[t];
      const int other = best[t + half];       // BUG
      best[t] = mine > other ? mine : other;  // BUG
    }
    if (kFixed) __syncwarp();
  }
  if (t == 0) out[blockIdx.x] = best[0];
}

// One warp folds a volatile array, and trusts its lanes to run in lockstep.
// expect: data-race warning
TWINS(volatile_warp_fold_without_syncwarp) {
  const auto input = [](int i) { return i * 389 % 1009; };
  Array<int> in(256, input), out(4);
  GroupPeak<kFixed><<<4, 64>>>(in, out);
  return out.Holds([&](int group) {
    int peak = 0;
    for (int i = 64 * group; i < 64 * group + 64; ++i) peak = input(i) > peak ? input(i) : peak;
    return peak;
  });
}

__global__ void Tally(int* bins) {
  atomicAdd(&bins[GlobalIndex() * GlobalIndex() % 16], 1);  // BUG
}

// A non-blocking stream does not wait for the default stream.
// expect: stream-race
TWINS(counters_cleared_on_wrong_stream) {
  Array<int> bins(16, All(99));
  cudaStream_t work = nullptr;
  cudaStreamCreateWithFlags(&work, cudaStreamNonBlocking);
  cudaDeviceSynchronize();
  cudaMemsetAsync(bins, 0, 16 * sizeof(int), kFixed ? work : nullptr);  // BUG
  Tally<<<8, 128, 0, work>>>(bins);                                     // BUG
  cudaDeviceSynchronize();
  cudaStreamDestroy(work);
  return bins.Holds(
      [](int bin) { return SumOver(0, 1024, [&](int i) { return i * i % 16 == bin; }); });
}

__global__ void AddInto(const int* in, int* totals) { totals[GlobalIndex()] += in[GlobalIndex()]; }

// The host refills the buffer without waiting for the upload before.
// expect: stream-race
TWINS(pinned_buffer_refilled_during_upload) {
  const size_t bytes = 256 * sizeof(int);
  Array<int> batch(256), totals(256);
  int* pinned = nullptr;
  cudaMallocHost(&pinned, bytes);
  cudaStream_t work = nullptr;
  cudaEvent_t uploaded = nullptr;
  cudaStreamCreateWithFlags(&work, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&uploaded, cudaEventDisableTiming);
  cudaMemsetAsync(totals, 0, bytes, work);
  for (int round = 0; round < 4; ++round) {
    if (kFixed && round > 0) cudaEventSynchronize(uploaded);
    for (int i = 0; i < 256; ++i) pinned[i] = 1000 * round + i;
    cudaMemcpyAsync(batch, pinned, bytes, cudaMemcpyHostToDevice, work);  // BUG
    cudaEventRecord(uploaded, work);
    AddInto<<<1, 256, 0, work>>>(batch, totals);
  }
  cudaStreamSynchronize(work);
  cudaFreeHost(pinned);
  cudaEventDestroy(uploaded);
  cudaStreamDestroy(work);
  return totals.Holds([](int i) { return 6000 + 4 * i; });
}

bool EnsurePinned(void* memory, size_t bytes) {
  const cudaError_t status = cudaHostRegister(memory, bytes, cudaHostRegisterDefault);
  if (status == cudaErrorHostMemoryAlreadyRegistered) return cudaGetLastError() == status;
  return status == cudaSuccess;
}

CASE(handled_already_registered_status) {
  alignas(4096) static int samples[1024];
  for (int i = 0; i < 1024; ++i) samples[i] = i;
  Array<int> in(1024), totals(1024, Zero);
  bool pinned = true;
  for (int pass = 0; pass < 2; ++pass) {
    pinned = EnsurePinned(samples, sizeof samples) && pinned;
    cudaMemcpy(in, samples, sizeof samples, cudaMemcpyHostToDevice);
    AddInto<<<8, 128>>>(in, totals);
  }
  cudaHostUnregister(samples);
  return pinned && totals.Holds([](int i) { return 2 * i; });
}
