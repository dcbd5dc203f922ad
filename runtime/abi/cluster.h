// Thread block clusters. No device needs to know of them: a kernel that does gets one more
// parameter. If it also waits for other blocks or reaches their shared memory, then its barrier and
// all its shared variables lie in global memory, where the usual checks apply.
//
//   memory:    | cluster 0: block 0, block 1, ... | cluster 1 ...     `stride` bytes for each block
//   barriers:  | cluster 0: counts, one word for each thread | ...    zeroed, in words of 8 bytes
//
// A shared address is an offset into the cluster's part of `memory`.
#pragma once

#include <cstdint>

namespace devsan::abi {

struct ClusterParameters {
  // Shifted right by kClusterMemoryShift, so that it is not taken for the origin of the addresses
  // that are computed from it. Each variable of each block is an object of its own.
  uint64_t memory;
  uint64_t barriers;
  uint32_t size[3];
  uint32_t is_explicit;
  uint32_t stride;
};

inline constexpr int kClusterMemoryShift = 8;
// Left free around each variable, and the unit of `stride`.
inline constexpr uint32_t kClusterGap = 1024;

}  // namespace devsan::abi
