#include "runtime/backends/cpu/warp.h"

#include <algorithm>

#include "runtime/backends/cpu/warp_results.h"

namespace devsan::cpu {
namespace {

constexpr auto kActiveMaskOp = static_cast<uint32_t>(abi::WarpOp::kActiveMask);

}  // namespace

abi::Record Thread::MakeRecord(abi::RecordKind kind) const {
  return {.kind = kind,
          .site = static_cast<uint16_t>(site),
          .tally = abi::kNoTally,
          .thread = block->linear_index << abi::kThreadIndexBits | linear_index,
          .clock = clock};
}

uint32_t Warp::Meet(std::vector<abi::Record>& records) {
  uint32_t released = 0;
  uint32_t at_active_mask = 0;
  for (uint32_t rest = at_warp_op; rest != 0;) {
    const int first = std::countr_zero(rest);
    const uint32_t group = Peers(first, rest);
    rest &= ~group;
    if (threads[first].op == kActiveMaskOp) {
      at_active_mask |= group;
    } else if (group == (threads[first].mask & live)) {
      Complete(group, records);
      released |= group;
    }
  }
  if (released != 0) {
    if (at_warp_op != 0) NoteBypassed(released);
    return released;
  }
  if (at_active_mask != 0) return MeetAtActiveMask(at_active_mask, records);
  return BreakMismatch(records);
}

// Lanes meet by operation and mask, wherever in the code they are.
uint32_t Warp::Peers(int lane, uint32_t among) const {
  const uint32_t op = threads[lane].op;
  const uint32_t mask = threads[lane].mask;
  uint32_t peers = among;
  for (const int other : Bits(among)) {
    if (threads[other].op != op || threads[other].mask != mask) [[unlikely]] {
      peers &= ~threads[other].bit;
    }
  }
  return peers;
}

void Warp::Complete(uint32_t group, std::vector<abi::Record>& records) {
  LogicalTime time;
  for (const int lane : Bits(group)) time.Add(threads[lane].clock, threads[lane].news);
  for (const int lane : Bits(group)) time.GiveTo(threads[lane]);
  ComputeWarpResults(threads, group);

  for (const int lane : Bits(group & bypassed)) {
    const Thread& thread = threads[lane];
    if ((live >> thread.bypasser & 1) != 0) continue;
    records.push_back(
        Mismatch(lane, static_cast<int>(thread.bypasser), thread.bypasser_mask, thread.site));
  }
  bypassed &= ~group;
  at_warp_op &= ~group;
}

// A lane may leave a site with a small mask while others wait for it there with a larger one. That
// is right if it comes back with theirs, as in a loop. If it exits instead, the masks disagreed.
void Warp::NoteBypassed(uint32_t released) {
  for (const int lane : Bits(at_warp_op & ~bypassed)) {
    Thread& thread = threads[lane];
    for (const int other : Bits(thread.mask & released)) {
      if (threads[other].site != thread.site || threads[other].op != thread.op) continue;
      thread.bypasser = other;
      thread.bypasser_mask = threads[other].mask;
      bypassed |= thread.bit;
      break;
    }
  }
}

// Sites are numbered in program order. Only the earliest goes on, so it can catch up with the rest.
uint32_t Warp::MeetAtActiveMask(uint32_t lanes, std::vector<abi::Record>& records) {
  uint32_t earliest = ~0U;
  for (const int lane : Bits(lanes)) earliest = std::min(earliest, threads[lane].site);
  uint32_t group = 0;
  for (const int lane : Bits(lanes)) group |= threads[lane].site == earliest ? 1U << lane : 0;
  Complete(group, records);
  return group;
}

// Finds lanes that wait only for one another and disagree about their masks.
uint32_t Warp::BreakMismatch(std::vector<abi::Record>& records) {
  uint32_t stuck = at_warp_op;
  for (uint32_t before = 0; before != stuck;) {
    before = stuck;
    for (const int lane : Bits(stuck)) {
      if ((threads[lane].mask & live & ~stuck) != 0) stuck &= ~threads[lane].bit;
    }
  }
  uint32_t released = 0;
  for (const int lane : Bits(stuck)) {
    for (const int other : Bits(threads[lane].mask & stuck)) {
      if (threads[other].mask == threads[lane].mask) continue;
      records.push_back(Mismatch(lane, other, threads[other].mask, threads[other].site));
      released |= threads[lane].bit;
      break;
    }
  }
  bypassed &= ~released;
  for (uint32_t rest = released; rest != 0;) {
    const uint32_t group = Peers(std::countr_zero(rest), rest);
    Complete(group, records);
    rest &= ~group;
  }
  return released;
}

abi::Record Warp::Mismatch(int lane, int other, uint32_t other_mask, uint32_t other_site) const {
  abi::Record record = threads[lane].MakeRecord(abi::RecordKind::kMaskMismatch);
  record.operand = threads[lane].mask;
  record.address = uint64_t{threads[other].linear_index} << 32 | other_mask;
  record.detail = other_site;
  return record;
}

}  // namespace devsan::cpu
