// Thread block clusters: their registers, their barrier, and other blocks' shared memory.
#include <cooperative_groups.h>

#include "tests/harness/case.h"

namespace cg = cooperative_groups;

template <typename... Parameters, typename... Arguments>
cudaError_t LaunchClusters(void (*kernel)(Parameters...), dim3 grid, dim3 cluster, int threads,
                           size_t shared_size, Arguments&&... arguments) {
  cudaLaunchAttribute attribute = {cudaLaunchAttributeClusterDimension};
  attribute.val.clusterDim = {cluster.x, cluster.y, cluster.z};
  const cudaLaunchConfig_t config = {grid, dim3(threads), shared_size, nullptr, &attribute, 1};
  return cudaLaunchKernelEx(&config, kernel, arguments...);  // MAYBE
}

__global__ void Locate(int* out) {
  const cg::cluster_group cluster = cg::this_cluster();
  out[blockIdx.y * gridDim.x + blockIdx.x] =
      1000 * cluster.num_blocks() + 100 * cg::this_grid().cluster_rank() + cluster.block_rank();
}

CASE(blocks_know_their_cluster) {
  Array<int> out(16);
  LaunchClusters(Locate, dim3(4, 4), dim3(2, 2), 1, 0, out);
  return out.Holds([](int i) {
    const int x = i % 4;
    const int y = i / 4;
    return 4000 + 100 * (y / 2 * 2 + x / 2) + y % 2 * 2 + x % 2;
  });
}

// expect: api-error
TWINS(grid_is_not_whole_clusters) {
  Array<int> out(4);
  return LaunchClusters(Locate, kFixed ? 4 : 3, 2, 1, 0, out) == cudaSuccess;  // MAYBE
}

template <bool kFixed>
__global__ void __cluster_dims__(4, 1, 1) PassAround(int* out) {
  __shared__ int mine[64];
  const cg::cluster_group cluster = cg::this_cluster();
  mine[threadIdx.x] = GlobalIndex();  // BUG
  if (kFixed) {
    cluster.sync();
  } else {
    __syncthreads();
  }
  out[GlobalIndex()] =
      cluster.map_shared_rank(mine, (cluster.block_rank() + 1) % 4)[threadIdx.x];  // BUG
  cluster.sync();
}

// expect some: data-race
TWINS(block_barrier_does_not_cover_the_cluster) {
  Array<int> out(512);
  PassAround<kFixed><<<8, 64>>>(out);
  return out.Holds([](int i) { return i / 256 * 256 + (i + 64) % 256; });
}

__global__ void CountInFirstBlock(int* out, int bins) {
  extern __shared__ int counts[];
  const cg::cluster_group cluster = cg::this_cluster();
  if (threadIdx.x >= 48) return;  // The barrier does not wait for these.
  if (threadIdx.x < 8) counts[threadIdx.x] = 0;
  cluster.sync();
  atomicAdd(cluster.map_shared_rank(counts, 0) + threadIdx.x % bins, 1);  // BUG
  auto token = cluster.barrier_arrive();
  cluster.barrier_wait(static_cast<decltype(token)&&>(token));
  if (cluster.block_rank() == 0 && threadIdx.x < 8)
    out[blockIdx.x * 4 + threadIdx.x] = counts[threadIdx.x];
}

// expect: out-of-bounds count=20
TWINS(overrun_of_another_blocks_memory) {
  Array<int> out(16);
  LaunchClusters(CountInFirstBlock, dim3(4, 1), 2, 64, 8 * sizeof(int), out, kFixed ? 8 : 9);
  return out.Holds(All(12));
}

template <bool kFixed>
__global__ void __cluster_dims__(1, 2, 1) TripleTheOther(int* out) {
  __shared__ int value;
  const cg::cluster_group cluster = cg::this_cluster();
  if (kFixed || cluster.block_rank() == 0) value = 5;
  cluster.sync();
  out[blockIdx.y * 3 + blockIdx.x] =
      3 * *cluster.map_shared_rank(&value, 1 - cluster.block_rank());  // BUG
  cluster.sync();
}

// expect: uninitialized-read count=3
TWINS(other_block_wrote_nothing) {
  Array<int> out(6);
  TripleTheOther<kFixed><<<dim3(3, 2), 1>>>(out);
  return out.Holds(All(15));
}

template <int kBlocks, bool kFixed>
__global__ void __cluster_dims__(kBlocks) CountBlocks(int* count) {
  if (kFixed) {
    asm volatile("red.relaxed.cluster.global.add.u32 [%0], 1;" ::"l"(count) : "memory");
  } else {
    atomicAdd_block(count, 1);  // BUG
  }
  if (blockIdx.x == 0) count[1] = static_cast<int>(cg::this_cluster().num_blocks());
}

// expect: data-race
TWINS(block_scope_does_not_cover_the_cluster) {
  Array<int> count(2, Zero);
  CountBlocks<4, kFixed><<<4, 1>>>(count);
  return count.Holds(All(4));
}
