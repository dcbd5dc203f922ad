// As much of libcu++ and of cooperative groups as libraries.cu needs, over what HIP has.
#pragma once

#include <hip/hip_runtime.h>
// The runtime's header must come first.
#include <hip/hip_cooperative_groups.h>

// NOLINTBEGIN(readability-identifier-naming)
namespace cuda {

enum thread_scope {
  thread_scope_block = __HIP_MEMORY_SCOPE_WORKGROUP,
  thread_scope_device = __HIP_MEMORY_SCOPE_AGENT,
  thread_scope_system = __HIP_MEMORY_SCOPE_SYSTEM,
};
constexpr int memory_order_relaxed = __ATOMIC_RELAXED;
constexpr int memory_order_acquire = __ATOMIC_ACQUIRE;
constexpr int memory_order_release = __ATOMIC_RELEASE;

}  // namespace cuda

namespace cooperative_groups {

template <typename T>
struct plus {
  __device__ T operator()(T a, T b) const { return a + b; }
};

template <typename Tile, typename T, typename Operation>
__device__ T reduce(const Tile& tile, T value, Operation operation) {
  for (unsigned bit = 1; bit < tile.size(); bit *= 2) {
    value = operation(value, tile.shfl_xor(value, bit));
  }
  return value;
}

}  // namespace cooperative_groups

// Reports then blame the caller, as they do for a library's header.
#define HARNESS_LIBRARY_FUNCTION [[gnu::nodebug, gnu::always_inline]] __host__ __device__

namespace cuda {

template <typename T, thread_scope kScope>
struct atomic_ref {
  HARNESS_LIBRARY_FUNCTION explicit atomic_ref(T& value) : address(&value) {}
  HARNESS_LIBRARY_FUNCTION T load(int order = __ATOMIC_SEQ_CST) const {
    return __hip_atomic_load(address, order, kScope);
  }
  HARNESS_LIBRARY_FUNCTION void store(T value, int order = __ATOMIC_SEQ_CST) const {
    __hip_atomic_store(address, value, order, kScope);
  }
  HARNESS_LIBRARY_FUNCTION T fetch_add(T value, int order = __ATOMIC_SEQ_CST) const {
    return __hip_atomic_fetch_add(address, value, order, kScope);
  }

  T* address;
};

}  // namespace cuda
// NOLINTEND(readability-identifier-naming)
