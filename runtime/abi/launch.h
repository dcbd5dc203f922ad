// What an instrumented kernel is launched with. Freestanding: kernels include it.
//
// It has one parameter, a block of bytes aligned to 16:
//
//   Launch | ObjectView[KernelDescription::roots.size()] | the program's own parameters
//
// A kernel compiled with kNoChecks has the same layout.
#pragma once

#include <stdint.h>

#include "runtime/abi/object.h"
#include "runtime/abi/record.h"
#include "runtime/abi/ring.h"

namespace devsan::abi {

// A stamp names one access in 64 bits. From the top:
//
//   launch | block | thread | clock | value hash | site | class
//
// The widths are chosen for each launch, so small grids can count more barriers. A launch owns an
// aligned range of 2^launch_shift stamps, and later launches own higher ones. No range includes
// zero. When ranges run out, the host waits for earlier launches and clears the planes.
struct StampLayout {
  uint64_t base;
  uint32_t clock_shift;
  uint32_t thread_shift;
  uint32_t block_shift;
  uint32_t launch_shift;
};

inline constexpr int kClassBits = 3;
inline constexpr int kValueHashBits = 8;

struct StampRange {
  uint64_t begin;
  uint64_t end;
};

inline constexpr int kUnorderedRanges = 4;

struct alignas(16) Launch {
  DeviceState* device;
  StampLayout stamps;

  // Stamps below this belong to launches that happen before this one.
  uint64_t ordered_below;
  // These cover every earlier launch that is not ordered before this one, and may cover others.
  // Launches with higher stamps are never ordered before it.
  StampRange unordered[kUnorderedRanges];

  // Each resident block needs `scratch_size` bytes for the shadow of its shared memory. A GPU
  // back end fills in `scratch` and `scratch_slots`, with the first kScratchHeaderSize bytes of
  // each slot zeroed. The virtual device gives each block its own, through CpuBlock.
  uint8_t* scratch;
  uint32_t scratch_slots;
  uint32_t scratch_size;

  uint32_t id;  // From 1, rising.
  uint32_t dynamic_shared_size;
};
static_assert(sizeof(Launch) == 128);

inline constexpr uint32_t kScratchHeaderSize = 128;

}  // namespace devsan::abi
