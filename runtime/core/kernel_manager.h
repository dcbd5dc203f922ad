// The launches that records and stamps may still refer to.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "runtime/analysis/launch_facts.h"
#include "runtime/backends/backend.h"
#include "runtime/core/vector_clock.h"

namespace devsan {

struct Launch {
  LaunchFacts facts;
  Moment moment;
  uint32_t stamp_epoch = 0;  // See StampRanges. Zero if the launch leaves no stamps.
  // Where the allocations begin that it may modify, unless that may be any.
  std::vector<uint64_t> modified;
  bool modifies_any = false;
  bool selected = true;  // If the filters left it out, its records are ignored.

  mutable LaunchProgress progress;
  mutable std::vector<Access> stopped_threads;  // Known once the collector has finished with it.
};

// Every function locks, and none waits for anything else, so the collector may call them.
class KernelManager {
 public:
  // A race with a launch that ended more than this many launches ago is missed.
  static constexpr size_t kMaxRetired = 1 << 14;

  void Add(std::shared_ptr<const Launch> launch);
  // Its findings have been reported. It stays, for launches that may be unordered with it.
  void Retire(const Launch& launch);
  // Drops retired launches up to `tick`.
  void Forget(Tick tick);

  // Null unless the launch is known and not retired.
  std::shared_ptr<const Launch> FindPending(int device, uint32_t id) const;
  std::shared_ptr<const Launch> FindOwner(uint32_t stamp_epoch, uint64_t stamp) const;
  // No stamp below this has an owner. Never zero.
  uint64_t OldestStamp(uint32_t stamp_epoch) const;
  // Oldest first.
  std::vector<std::shared_ptr<const Launch>> Pending(int device) const;
  size_t CountPending(int device) const;
  // Whether no launch has stamps that may still be met.
  bool empty() const;

 private:
  void DropOldestRetired();

  mutable std::mutex mutex_;
  std::map<int, std::map<uint32_t, std::shared_ptr<const Launch>>> pending_;  // By device and id.
  std::map<std::pair<uint32_t, uint64_t>, std::shared_ptr<const Launch>> by_stamp_;
  std::deque<std::shared_ptr<const Launch>> retired_;
};

}  // namespace devsan
