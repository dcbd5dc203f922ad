// The one place where the device library meets a vendor. Each variant has the same functions.
#pragma once

#define DEVSAN_INLINE inline __attribute__((always_inline))
#define DEVSAN_OUT_OF_LINE inline __attribute__((noinline))
#define DEVSAN_COLD inline __attribute__((noinline, cold))

#include <stdint.h>

namespace devsan::device {

// Who else may touch a word at the same time.
enum class Reach : uint8_t { kBlock, kDevice, kHost };

// What threads exchange when they meet: the latest clock, and the union of their news.
struct Meeting {
  uint32_t clock;
  uint32_t news;
};

inline constexpr uint32_t kHasFenced = 1;
inline constexpr uint32_t kHasAcquired = 2;
inline constexpr uint32_t kHasUnwritten = 4;

}  // namespace devsan::device

#if defined(__NVPTX__) || defined(__AMDGCN__)
#include "runtime/device/platform_gpu.h"
#else
#include "runtime/device/platform_cpu.h"
#endif
