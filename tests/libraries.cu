// cuda::atomic, cuda::barrier and cooperative groups.
#ifdef __HIP__
#include "tests/harness/libraries_as_hip.h"
#else
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include <cuda/atomic>
#include <cuda/barrier>
#endif

#include "tests/harness/case.h"

#pragma nv_diag_suppress static_var_with_dynamic_init

namespace cg = cooperative_groups;

template <cuda::thread_scope kScope>
using Flag = cuda::atomic_ref<int, kScope>;

template <bool kFixed>
__global__ void PassMessage(int* data, int* flag, int* out) {
  const Flag<cuda::thread_scope_device> ready(*flag);
  if (blockIdx.x == 0) {
    *data = 42;  // BUG
    ready.store(1, kFixed ? cuda::memory_order_release : cuda::memory_order_relaxed);
    return;
  }
  while (ready.load() == 0) {
  }
  *out = *data;  // BUG
}

// expect: data-race
TWINS(atomic_store_that_is_relaxed) {
  Array<int> data(1, Zero), flag(1, Zero), out(1);
  PassMessage<kFixed><<<2, 1>>>(data, flag, out);
  return out.At(0) == 42;
}

template <cuda::thread_scope kScope>
__global__ void Count(int* count) {
  Flag<kScope>(*count).fetch_add(1);  // BUG
}

// expect: data-race
TWINS(atomic_with_block_scope) {
  Array<int> count(1, Zero);
  Count<kFixed ? cuda::thread_scope_device : cuda::thread_scope_block><<<2, 32>>>(count);
  return count.At(0) == 64;
}

__global__ void CountInBytes(unsigned char* bytes) {
  if (GlobalIndex() == 0) bytes[1] = 9;
  cuda::atomic_ref<unsigned char, cuda::thread_scope_device>(bytes[0]).fetch_add(
      1, cuda::memory_order_relaxed);
}

// It swaps a whole word, whose other bytes are unwritten or belong to a plain store.
CASE(atomic_byte_touches_only_itself) {
  Array<unsigned char> bytes(4);
  cudaMemset(bytes, 0, 1);
  CountInBytes<<<2, 16>>>(bytes);
  return bytes.At(0) == 32 && bytes.At(1) == 9;
}

struct Mailbox {
  int ready;
  int payload;
};

__global__ void ServeOneRequest(Mailbox* box, int* out) {
  const Flag<cuda::thread_scope_system> ready(box->ready);
  while (ready.load(cuda::memory_order_acquire) == 0) __nanosleep(10000);
  *out = 2 * box->payload;
}

// The host raises the flag after the launch returns, so a tool whose launches block would hang.
CASE(kernel_waits_for_host_signal) {
  Mailbox *box = nullptr, *device_box = nullptr;
  cudaHostAlloc(&box, sizeof(Mailbox), cudaHostAllocMapped);
  cudaHostGetDevicePointer(&device_box, box, 0);
  box->ready = 0;
  Array<int> out(1);
  ServeOneRequest<<<1, 1>>>(device_box, out);
  box->payload = 21;
  Flag<cuda::thread_scope_system>(box->ready).store(1, cuda::memory_order_release);
  const bool right = out.At(0) == 42;
  cudaFreeHost(box);
  return right;
}

#ifndef __HIP__
using Barrier = cuda::barrier<cuda::thread_scope_block>;

template <bool kFixed>
__global__ void SplitBarrier(int* out) {
  __shared__ __align__(8) char storage[sizeof(Barrier)];  // clang refuses the constructor.
  Barrier& barrier = *reinterpret_cast<Barrier*>(storage);
  __shared__ int tile[64];
  if (threadIdx.x == 0) init(&barrier, 64);
  __syncthreads();
  tile[threadIdx.x] = threadIdx.x;  // BUG
  Barrier::arrival_token token = barrier.arrive();
  if (kFixed) barrier.wait(cuda::std::move(token));
  out[threadIdx.x] = tile[63 - threadIdx.x];  // BUG
  if (!kFixed) barrier.wait(cuda::std::move(token));
}

// expect: data-race
// skip on hip: it has no barrier objects
TWINS(read_between_arrive_and_wait) {
  Array<int> out(64);
  SplitBarrier<kFixed><<<1, 64>>>(out);
  return out.Holds([](int i) { return 63 - i; });
}

__global__ void ColumnSums(const int* in, int* out, int tiles) {
  __shared__ __align__(16) int buffer[2][32];
  __shared__ Barrier loaded[2], vacant[2];
  if (threadIdx.x == 0) {
    for (int stage = 0; stage < 2; ++stage) {
      init(&loaded[stage], 33);  // The copying thread and the 32 readers.
      init(&vacant[stage], 33);
    }
  }
  __syncthreads();
  if (threadIdx.x == 0) {
#pragma unroll 1
    for (int k = 0; k < tiles; ++k) {
      if (k >= 2) vacant[k % 2].arrive_and_wait();
      cuda::memcpy_async(buffer[k % 2], in + 32 * k, cuda::aligned_size_t<16>(sizeof buffer[0]),
                         loaded[k % 2]);
      static_cast<void>(loaded[k % 2].arrive());
    }
  } else if (threadIdx.x >= 32) {
    int sum = 0;
#pragma unroll 1
    for (int k = 0; k < tiles; ++k) {
      loaded[k % 2].arrive_and_wait();
      sum += buffer[k % 2][threadIdx.x - 32];
      if (k + 2 < tiles) static_cast<void>(vacant[k % 2].arrive());
    }
    out[threadIdx.x - 32] = sum;
  }
  __syncthreads();
}

// One thread copies tiles into two buffers that another warp reads.
// skip on hip: it has no asynchronous copies
CASE(async_copy_pipeline_across_warps) {
  Array<int> in(9 * 32, Index), out(32);
  ColumnSums<<<1, 64>>>(in, out, 9);
  return out.Holds([](int lane) { return 9 * lane + 36 * 32; });
}

template <bool kFixed>
__global__ void CopyAsynchronously(const int* in, int* out) {
  __shared__ int tile[32];
  const unsigned to = __cvta_generic_to_shared(&tile[threadIdx.x]);
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to), "l"(in + threadIdx.x));  // BUG
  if (kFixed) asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
  out[threadIdx.x] = tile[31 - threadIdx.x];  // BUG
  asm volatile("cp.async.wait_all;" ::: "memory");
}

// expect: data-race
// skip on hip: it has no asynchronous copies
TWINS(async_copy_that_is_not_waited_for) {
  Array<int> in(32, Index), out(32);
  CopyAsynchronously<kFixed><<<1, 32>>>(in, out);
  return out.Holds([](int i) { return 31 - i; });
}
#endif

template <int kSize>
__global__ void ReduceInTiles(int* out) {
  const auto tile = cg::tiled_partition<kSize>(cg::this_thread_block());
  out[threadIdx.x] = cg::reduce(tile, static_cast<int>(tile.thread_rank()), cg::plus<int>());
}

CASE(tiles_within_a_warp) {
  Array<int> out(64);
  ReduceInTiles<8><<<1, 64>>>(out);
  return out.Holds(All(28));
}

#ifndef __HIP__
// They keep scratch in reserved shared memory.
// skip on hip: its tiles lie within a wavefront
CASE(tiles_of_several_warps) {
  Array<int> out(256);
  ReduceInTiles<128><<<1, 256>>>(out);
  return out.Holds(All(127 * 64));
}
#endif

template <bool kFixed>
__global__ void ReverseAcrossGrid(int* scratch, int* out) {
  scratch[GlobalIndex()] = GlobalIndex();  // BUG
  kFixed ? cg::this_grid().sync() : cg::this_thread_block().sync();
  out[GlobalIndex()] = scratch[191 - GlobalIndex()];  // BUG
}

// expect: data-race
TWINS(grid_barrier) {
  Array<int> scratch(192, Zero), out(192);
  int* pointers[] = {scratch, out};
  void* arguments[] = {&pointers[0], &pointers[1]};
  for (int launch = 0; launch < 2; ++launch) {
    cudaLaunchCooperativeKernel(reinterpret_cast<void*>(ReverseAcrossGrid<kFixed>), 3, 64,
                                arguments, 0, nullptr);
  }
  return out.Holds([](int i) { return 191 - i; });
}

CASE(graph_node_stays_cooperative_when_its_parameters_change) {
  Array<int> scratch(192, Zero), out(192);
  int* pointers[] = {scratch, out};
  void* arguments[] = {&pointers[0], &pointers[1]};
  cudaKernelNodeParams kernel = {};
  kernel.func = reinterpret_cast<void*>(ReverseAcrossGrid<true>);
  kernel.gridDim = 3;
  kernel.blockDim = 64;
  kernel.kernelParams = arguments;
  cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal);
  cudaLaunchCooperativeKernel(kernel.func, 3, 64, arguments, 0, cudaStreamPerThread);
  cudaGraph_t graph;
  cudaStreamEndCapture(cudaStreamPerThread, &graph);
  cudaGraphNode_t node;
  size_t count = 1;
  cudaGraphGetNodes(graph, &node, &count);
  cudaGraphExec_t instance;
  cudaGraphInstantiate(&instance, graph);
  cudaGraphExecKernelNodeSetParams(instance, node, &kernel);
  cudaGraphLaunch(instance, nullptr);
  return out.Holds([](int i) { return 191 - i; });
}
