// The state of a warp's lanes, and how they meet at warp operations.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/abi/cpu_thread.h"
#include "runtime/abi/record.h"
#include "runtime/backends/cpu/fiber.h"

namespace devsan::cpu {

using Lanes = uint64_t;  // A bit for each lane of a warp or wavefront.

// Visits the set bits of a mask, lowest first.
class Bits {
 public:
  explicit Bits(uint64_t mask) : mask_(mask) {}
  Bits begin() const { return *this; }
  static Bits end() { return Bits(0); }
  int operator*() const { return std::countr_zero(mask_); }
  void operator++() { mask_ &= mask_ - 1; }
  bool operator==(const Bits&) const = default;

 private:
  uint64_t mask_;
};

// The same for the hottest loops, which a whole warp runs unrolled.
template <typename Function>
[[gnu::always_inline]] inline void ForEachLane(Lanes lanes, Function function) {
  if (lanes == ~0U) [[likely]] {
#pragma unroll
    for (int lane = 0; lane < 32; ++lane) function(lane);
  } else {
    for (const int lane : Bits(lanes)) function(lane);
  }
}

// The operation of devsan_cpu_gather, beside those of abi::WarpOp.
inline constexpr uint16_t kGatherOp = 0xff;

using abi::Stop;

struct alignas(64) Thread : abi::CpuThread {
  uint64_t StopWord() const { return std::bit_cast<uint64_t>(stop); }
  Thread* Next() const { return static_cast<Thread*>(next); }
  // A thread on a fiber has no frame. Its context is null until it starts, and after it has ended.
  FiberContext& context() { return frame; }

  // A lane of its mask that left the same site with another mask; see Warp::NoteBypassed.
  uint8_t bypasser;
  uint32_t bypasser_mask;
  Lanes bit;  // This lane's, in a mask.
  void* gathered;

  abi::Record MakeRecord(abi::RecordKind kind) const;
};

static_assert(sizeof(Thread) == 128);

// What threads exchange wherever they meet.
struct LogicalTime {
  void Add(uint32_t other_clock, uint32_t other_news) {
    clock = other_clock > clock ? other_clock : clock;
    news |= other_news;
  }
  void GiveTo(Thread* threads, Lanes lanes) const {
    if ((clock | news) == 0) return;  // Every lane has this already.
    ForEachLane(lanes, [threads, time = *this](int lane) {
      threads[lane].clock = time.clock;
      threads[lane].news = time.news;
    });
  }

  uint32_t clock = 0;
  uint32_t news = 0;
};

class Warp {
 public:
  // Makes `lanes` ready to start.
  void Begin(Thread* lane_zero, uint32_t warp_bit, Lanes lanes);
  // Chains the ready lanes, so that each can switch to the next without touching this object, and
  // returns the first.
  Thread* Dispatch() {
    if (ready != dispatched_) Chain(ready);
    return &threads[std::countr_zero(std::exchange(ready, 0))];
  }
  // Sorts the dispatched lanes into the masks below, once the last of them has stopped.
  void Collect();
  // The same for those that ran before `thread`, which is interrupted.
  void CollectBefore(const Thread& thread);
  // The merged time of lanes that wait, if they have all stopped alike.
  std::optional<LogicalTime> CommonTime(Lanes lanes) const;

  // Call it when no lane is ready. It completes what warp operations it can, and returns the lanes
  // that can go on. Waiting until then, as hardware does, is what makes lanes reconverge.
  Lanes Meet(std::vector<abi::Record>& records);

  Thread* threads = nullptr;
  uint32_t bit = 0;  // This warp's, in a mask of the block's warps.

  // Masks of lanes. A live lane is running or is in exactly one of the four that follow.
  Lanes live = 0;
  Lanes ready = 0;
  Lanes at_warp_op = 0;
  Lanes at_barrier = 0;
  Lanes polling = 0;

  Lanes ran = 0;       // Has been ready during this turn of the block.
  Lanes bypassed = 0;  // Has a Thread::bypasser.

 private:
  void Chain(Lanes lanes);
  void Sort(Lanes lanes, Stop::Kind kind);
  Lanes Peers(int lane, Lanes among) const;
  void Complete(Lanes group, std::vector<abi::Record>& records);
  void NoteBypassed(Lanes released);
  Lanes MeetByMask(Lanes group, std::vector<abi::Record>& records);
  Lanes MeetAtLowestRank(Lanes lanes, std::vector<abi::Record>& records);
  Lanes MeetAtActiveMask(Lanes lanes, std::vector<abi::Record>& records);
  Lanes BreakMismatch(std::vector<abi::Record>& records);
  abi::Record Mismatch(int lane, int other, uint32_t other_mask, uint32_t other_site) const;

  Lanes dispatched_ = 0;
  // Collect keeps this, because a converged warp needs it next.
  Lanes timed_lanes_ = 0;
  LogicalTime time_;
};

}  // namespace devsan::cpu
