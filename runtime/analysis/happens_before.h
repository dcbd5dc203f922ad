// Which accesses happen before which, in one launch, following the PTX memory model.
//
// Records arrive in an order that respects happens-before. A barrier or whole-warp sync has no
// record: its effect is applied when the first record with a later clock arrives.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <memory_resource>
#include <unordered_map>
#include <vector>

#include "runtime/analysis/program_view.h"

namespace devsan {

class HappensBefore {
 public:
  HappensBefore(const LaunchFacts& launch, ProgramView& program);

  // Takes any record that orders threads.
  void Apply(const abi::Record& record);

  // Whether `earlier`, which belongs to `its_launch`, happens before the access that sent `record`.
  bool IsBefore(const LaunchFacts& its_launch, const Actor& earlier, const abi::Record& record);

  // Whether some thread fenced or signalled for its own block alone.
  bool saw_block_scope() const { return saw_block_scope_; }

 private:
  // One for block scope, and one for anything wider.
  using ByScope = std::array<Knowledge, 2>;

  struct Views {
    Knowledge known;
    ByScope released;  // What a relaxed write would now pass on: all known at the last fence.
    ByScope observed;  // What relaxed reads saw, which the next fence makes known.
    void Learn(const Views& other);
  };

  struct ThreadState {
    Views views;
    std::vector<uint32_t> lanes;  // Times learnt through partial __syncwarps. Empty if none.
  };

  struct Warp {
    explicit Warp(std::pmr::memory_resource* memory) : lanes(memory) {}

    uint32_t clock = 0;
    ThreadState common;
    std::pmr::vector<std::shared_ptr<ThreadState>> lanes;  // Null or absent: as `common`.
    const ThreadState& Lane(uint32_t lane) const {
      return lane < lanes.size() && lanes[lane] ? *lanes[lane] : common;
    }
    std::shared_ptr<ThreadState>& SlotOf(uint32_t lane);
    ThreadState& MutableLane(uint32_t lane);
    void MergeLanes();
  };

  struct BarrierPhase {
    uint32_t arrivals = 0;
    Views views;
  };

  struct Block {
    explicit Block(std::pmr::memory_resource* memory) : warps(memory) {}

    uint32_t clock = 0;
    Views common;
    std::pmr::map<uint64_t, Warp> warps;
    std::map<uint64_t, std::shared_ptr<BarrierPhase>> open_phases;  // By barrier number.
    std::unordered_map<uint64_t, std::shared_ptr<BarrierPhase>> joined_phases;  // By thread.
    std::unordered_map<uint64_t, Flag> shared_flags;
  };

  Block& BlockAt(const abi::Record& record);
  Warp& WarpAt(const abi::Record& record);
  Knowledge Snapshot(const ThreadState& state, const abi::Record& record) const;

  void OnFence(const abi::Record& record);
  void OnFlagAccess(const abi::Record& record);
  void UseFlag(Flag& flag, const abi::Record& record);
  void OnWarpMeeting(const abi::Record& record);
  void OnBarrierArrive(const abi::Record& record);
  void OnBarrierLeave(const abi::Record& record);

  const LaunchFacts& launch_;
  ProgramView& program_;
  Knowledge earlier_launches_;  // Of its stream.
  std::pmr::unsynchronized_pool_resource
      memory_;  // Far quicker than the heap for many small states.
  std::pmr::unordered_map<uint64_t, Block> blocks_{&memory_};
  std::pair<const uint64_t, Block>* last_block_ = nullptr;  // Records come in runs.
  bool saw_block_scope_ = false;
};

}  // namespace devsan
