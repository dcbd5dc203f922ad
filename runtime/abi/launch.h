// What an instrumented kernel is launched with. Freestanding: kernels include it.
//
// It has one parameter, a block of bytes aligned to 16:
//
//   Launch | ObjectView[KernelDescription::roots.size()] | the program's own parameters
//
// A kernel compiled with kNoChecks has the same layout.
#pragma once

#include <stdint.h>

#include "runtime/abi/device_call.h"
#include "runtime/abi/object.h"
#include "runtime/abi/record.h"
#include "runtime/abi/ring.h"

namespace devsan::abi {

// A stamp names one access in 64 bits. From the top:
//
//   launch | block | clock | thread | site | value hash | class
//
// The widths are chosen for each launch, so small grids can count more barriers. A launch owns an
// aligned range of 2^launch_shift stamps, and later launches own higher ones. No range includes
// zero. When ranges run out, each plane is cleared, after its earlier users and before the next.
struct StampLayout {
  uint64_t base;
  uint32_t thread_shift;
  uint32_t clock_shift;
  uint32_t block_shift;
  uint32_t launch_shift;
};

inline constexpr int kClassBits = 3;
inline constexpr int kValueHashBits = 8;
inline constexpr int kSiteShift = kClassBits + kValueHashBits;
// Whatever its layout, a stamp shifted by this much belongs to one launch, and has this many bits
// of site.
inline constexpr int kMinLaunchShift = 44;
inline constexpr int kMinSiteBits = 6;

// The bits of a stamp's class.
inline constexpr uint64_t kStampWrites = 1;
inline constexpr uint64_t kStampAtomic = 2;
inline constexpr uint64_t kStampWideScope = 4;  // An atomic that covers other blocks.

constexpr uint64_t ValueHashOf(uint64_t stamp) {
  return stamp >> kClassBits & ((1 << kValueHashBits) - 1);
}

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
  // each slot zeroed, or leaves `scratch` null and adds the bytes to the block's shared memory, at
  // the next multiple of kScratchHeaderSize. The virtual device gives each block its own, through
  // CpuBlock.
  union {
    uint8_t* scratch;
    CallServer* calls;  // In its place on the virtual device, if the kernel makes any.
  };
  uint32_t scratch_slots;
  uint32_t scratch_size;

  uint32_t id;  // From 1, rising.
  uint32_t dynamic_shared_size;
};
static_assert(sizeof(Launch) == 128);

inline constexpr uint32_t kScratchHeaderSize = 128;

}  // namespace devsan::abi
