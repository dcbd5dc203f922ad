#include "runtime/backends/cpu/warp.h"

#include <algorithm>

#include "runtime/backends/cpu/warp_results.h"

namespace devsan::cpu {
namespace {

constexpr auto kActiveMaskOp = static_cast<uint16_t>(abi::WarpOp::kActiveMask);

}  // namespace

abi::Record Thread::MakeRecord(abi::RecordKind kind) const {
  return {.kind = kind,
          .site = static_cast<uint16_t>(site),
          .tally = abi::kNoTally,
          .thread = block->linear_index << abi::kThreadIndexBits | linear_index,
          .clock = clock};
}

void Warp::Begin(Thread* lane_zero, uint32_t warp_bit, uint32_t lanes) {
  const uint32_t still_chained = lane_zero == threads ? dispatched_ : 0;
  *this = {};
  dispatched_ = still_chained;
  threads = lane_zero;
  bit = warp_bit;
  live = ready = lanes;
}

void Warp::Chain(uint32_t lanes) {
  dispatched_ = lanes;
  Thread* first = nullptr;
  Thread** link = &first;
  for (const int lane : Bits(lanes)) {
    *link = &threads[lane];
    link = &threads[lane].next;
  }
  *link = nullptr;
}

void Warp::Collect() {
  timed_lanes_ = 0;
  if (const std::optional<LogicalTime> time = CommonTime(dispatched_)) {
    timed_lanes_ = dispatched_;
    time_ = *time;
    Sort(dispatched_, threads[std::countr_zero(dispatched_)].stop.kind);
    return;
  }
  for (const int lane : Bits(dispatched_)) Sort(1U << lane, threads[lane].stop.kind);
}

void Warp::Sort(uint32_t lanes, Stop::Kind kind) {
  if (kind == Stop::Kind::kExit) live &= ~lanes;
  if (kind == Stop::Kind::kPoll) polling |= lanes;
  if (kind == Stop::Kind::kBarrier) at_barrier |= lanes;
  if (kind == Stop::Kind::kWarpOp) at_warp_op |= lanes;
}

std::optional<LogicalTime> Warp::CommonTime(uint32_t lanes) const {
  if (lanes == timed_lanes_) return time_;
  const uint64_t first = threads[std::countr_zero(lanes)].stop.AsWord();
  uint64_t differences = 0;
  LogicalTime time;
  ForEachLane(lanes, [&](int lane) {
    differences |= threads[lane].stop.AsWord() ^ first;
    time.Add(threads[lane].clock, threads[lane].news);
  });
  return differences == 0 ? std::optional(time) : std::nullopt;
}

uint32_t Warp::Meet(std::vector<abi::Record>& records) {
  uint32_t released = 0;
  uint32_t at_active_mask = 0;
  for (uint32_t rest = at_warp_op; rest != 0;) {
    const int first = std::countr_zero(rest);
    const uint32_t group = Peers(first, rest);
    rest &= ~group;
    if (threads[first].stop.op == kActiveMaskOp) {
      at_active_mask |= group;
    } else if (group == (threads[first].stop.mask & live)) {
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
  if (among == timed_lanes_) return among;
  const uint64_t stop = threads[lane].stop.AsWord();
  uint32_t peers = 0;
  for (const int other : Bits(among)) {
    if (threads[other].stop.AsWord() == stop) peers |= 1U << other;
  }
  return peers;
}

void Warp::Complete(uint32_t group, std::vector<abi::Record>& records) {
  CommonTime(group)->GiveTo(threads, group);
  ComputeWarpResults(threads, group);

  for (const int lane : Bits(group & bypassed)) {
    const Thread& thread = threads[lane];
    if ((live >> thread.bypasser & 1) != 0) continue;
    records.push_back(Mismatch(lane, thread.bypasser, thread.bypasser_mask, thread.site));
  }
  bypassed &= ~group;
  at_warp_op &= ~group;
}

// A lane may leave a site with a small mask while others wait for it there with a larger one. That
// is right if it comes back with theirs, as in a loop. If it exits instead, the masks disagreed.
void Warp::NoteBypassed(uint32_t released) {
  for (const int lane : Bits(at_warp_op & ~bypassed)) {
    Thread& thread = threads[lane];
    for (const int other : Bits(thread.stop.mask & released)) {
      if (threads[other].site != thread.site || threads[other].stop.op != thread.stop.op) continue;
      thread.bypasser = other;
      thread.bypasser_mask = threads[other].stop.mask;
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
      if ((threads[lane].stop.mask & live & ~stuck) != 0) stuck &= ~threads[lane].bit;
    }
  }
  uint32_t released = 0;
  for (const int lane : Bits(stuck)) {
    for (const int other : Bits(threads[lane].stop.mask & stuck)) {
      if (threads[other].stop.mask == threads[lane].stop.mask) continue;
      records.push_back(Mismatch(lane, other, threads[other].stop.mask, threads[other].site));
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
  record.operand = threads[lane].stop.mask;
  record.address = uint64_t{threads[other].linear_index} << 32 | other_mask;
  record.detail = other_site;
  return record;
}

}  // namespace devsan::cpu
