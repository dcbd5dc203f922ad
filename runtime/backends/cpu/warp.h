// The state of a warp's lanes, and how they meet at warp operations.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "runtime/abi/record.h"
#include "runtime/abi/virtual_device.h"
#include "runtime/backends/cpu/fiber.h"

namespace devsan::cpu {

// Visits the set bits of a mask, lowest first.
class Bits {
 public:
  explicit Bits(uint32_t mask) : mask_(mask) {}
  Bits begin() const { return *this; }
  static Bits end() { return Bits(0); }
  int operator*() const { return std::countr_zero(mask_); }
  void operator++() { mask_ &= mask_ - 1; }
  bool operator==(const Bits&) const = default;

 private:
  uint32_t mask_;
};

// The operation of devsan_cpu_gather, beside those of abi::WarpOp.
inline constexpr uint32_t kGatherOp = 0xff;

struct alignas(64) Thread : abi::CpuLane {
  FiberContext context;
  uint64_t result;  // What the call in which it waits will return.

  // The operands of that call.
  uint32_t op;
  uint32_t mask;  // Or the barrier's number.
  uint64_t value;
  uint32_t source;  // Or the barrier's thread count, or the size of a gather.
  uint32_t clamp;
  uint32_t site;
  uint32_t bit;  // This lane's, in a mask.
  void* gathered;

  // A lane of its mask that left the same site with another mask; see Warp::NoteBypassed.
  uint32_t bypasser;
  uint32_t bypasser_mask;

  abi::Record MakeRecord(abi::RecordKind kind) const;
};

// What threads exchange wherever they meet.
struct LogicalTime {
  void Add(uint32_t other_clock, uint32_t other_news) {
    clock = other_clock > clock ? other_clock : clock;
    news |= other_news;
  }
  void GiveTo(Thread& thread) const {
    thread.clock = clock;
    thread.news = news;
  }

  uint32_t clock = 0;
  uint32_t news = 0;
};

class Warp {
 public:
  // Call it when no lane is ready. It completes what warp operations it can, and returns the lanes
  // that can go on. Waiting until then, as hardware does, is what makes lanes reconverge.
  uint32_t Meet(std::vector<abi::Record>& records);

  Thread* threads = nullptr;
  uint32_t bit = 0;  // This warp's, in a mask of the block's warps.

  // Masks of lanes. A live lane is running or is in exactly one of the four that follow.
  uint32_t live = 0;
  uint32_t ready = 0;
  uint32_t at_warp_op = 0;
  uint32_t at_barrier = 0;
  uint32_t polling = 0;

  uint32_t unstarted = 0;  // Ready, and without a stack so far.
  uint32_t ran = 0;        // Has been ready during this turn of the block.
  uint32_t bypassed = 0;   // Has a Thread::bypasser.

 private:
  uint32_t Peers(int lane, uint32_t among) const;
  void Complete(uint32_t group, std::vector<abi::Record>& records);
  void NoteBypassed(uint32_t released);
  uint32_t MeetAtActiveMask(uint32_t lanes, std::vector<abi::Record>& records);
  uint32_t BreakMismatch(std::vector<abi::Record>& records);
  abi::Record Mismatch(int lane, int other, uint32_t other_mask, uint32_t other_site) const;
};

}  // namespace devsan::cpu
