// Tells devsan about a home-made allocator, so that each piece of its pool has bounds of its own.
//
// From the first piece on, the rest of the allocation that holds it is out of bounds. In a program
// that is not being checked, these do nothing. Before glibc 2.34, link with -ldl.
#ifndef DEVSAN_POOL_H_
#define DEVSAN_POOL_H_

#include <dlfcn.h>

#include <cstddef>

namespace devsan {

// Call when the allocator hands a piece out.
inline void PoolAllocated(const void* piece, std::size_t size) {
  static const auto tell = reinterpret_cast<void (*)(const void*, std::size_t)>(
      dlsym(RTLD_DEFAULT, "devsan_pool_allocated_v1"));
  if (tell != nullptr) tell(piece, size);
}

// Call when the allocator takes a piece back. Work that is already enqueued may still use it.
inline void PoolFreed(const void* piece) {
  static const auto tell =
      reinterpret_cast<void (*)(const void*)>(dlsym(RTLD_DEFAULT, "devsan_pool_freed_v1"));
  if (tell != nullptr) tell(piece);
}

}  // namespace devsan

#endif  // DEVSAN_POOL_H_
