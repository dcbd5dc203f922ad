// What kernels tell the host. Freestanding: kernels include it.
#pragma once

#include <stdint.h>

namespace devsan::abi {

// Changes with any layout in this folder. Compiled kernels are cached under it.
inline constexpr uint32_t kVersion = 5;

// `address`, `operand` and `detail` are zero where a kind does not name them.
enum class RecordKind : uint8_t {
  kInvalid,

  // Certain faults.
  kBadAddress,     // address; operand: the pointer that it came from; detail: that object's size
  kMisaligned,     // as kBadAddress
  kUnwrittenUse,   // `site` is the read and `address` its address, or zero; detail: the site of the
                   // use
  kAssert,         // operand: the address of the message, or zero for a trap
  kLaneNotInMask,  // operand: the mask
  kDivergentBarrier,  // operand: a thread of this block that waits elsewhere; detail: its site

  // Possible races, which the host clears or confirms.
  kSuspect,  // address; operand: the other access's stamp; detail: the hash of a stored value
  kAccess,   // address; operand: lanes 32-63 of `met_lanes`; detail: as kSuspect. Only with
             // kExactRaces.

  // What orders threads. Whole-block barriers and whole-warp syncs need no record of their own,
  // because every record carries their clocks.
  kFence,          // The site has the scope.
  kFlagAccess,     // address; operand: 1 if it wrote. Ring order is the order of the accesses.
  kPartialSync,    // operand: the mask of a __syncwarp that left lanes out
  kShare,          // operand: the mask of a shuffle or vote that passes acquired order on
  kBarrierArrive,  // operand: the barrier's number; detail: its thread count
  kBarrierLeave,   // operand: the barrier's number

  // A check could not be made; operand: a Gap.
  kGap,

  // Made by the virtual device's scheduler.
  kMaskMismatch,   // operand: this lane's mask; address: the other lane's, with that lane's
                   // thread index in bits 32-63; detail: the other lane's site
  kDeadlocked,     // One for each site where threads wait; detail: how many wait there
  kStackOverflow,  // The thread's stack is full.
  kStopped,  // As kDeadlocked, but the host stopped the launch, and the threads may be running.

  kTracedAccess,  // address. Only while recording; the analysis never sees it.

  kEnd,
};

enum class Gap : uint8_t {
  kClockExhausted,   // A block passed more barriers than a stamp can count.
  kShadowTooCoarse,  // An access was narrower than the object's race cells.
};

// Record::flags
inline constexpr uint8_t kInSharedMemory = 1;  // `address` is an offset into the block's memory.
inline constexpr uint8_t kInLocalMemory = 2;

// In place of the pointer that a bad address came from.
inline constexpr uint64_t kNoRoot = ~uint64_t{0};
// Addresses below this count as null pointers.
inline constexpr uint64_t kNullPageSize = 1 << 20;

inline constexpr uint32_t kNoTally = ~0U;

struct Record {
  uint32_t commit;  // See ring.h.
  RecordKind kind;
  uint8_t flags;
  uint16_t site;
  uint32_t launch;
  uint32_t tally;   // The Tally that counts this record's repeats, or kNoTally.
  uint64_t thread;  // The linear block index times 1024, plus the linear thread index.
  uint64_t address;
  uint64_t operand;
  uint32_t detail;
  // The thread's logical time, and the times at which it last left a __syncwarp of the whole warp
  // and a barrier of the whole block. What the warp or block did earlier happens before.
  uint32_t clock;
  uint32_t warp_clock;
  uint32_t barrier_clock;
  // The lanes that it last met in a shuffle or vote, and when it left that. Of 64 lanes, a suspect
  // has the half that holds the other access's lane.
  uint32_t met_lanes;
  uint32_t met_clock;
};
static_assert(sizeof(Record) == 64);

inline constexpr int kThreadIndexBits = 10;
inline constexpr int kWarpBits = 5;
inline constexpr uint32_t kWarpSize = 32;

}  // namespace devsan::abi
