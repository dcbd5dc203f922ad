// Decides whether launches that only poll are deadlocked. It watches all devices, because any
// stream's work may write what a kernel waits for.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <unordered_map>

namespace devsan::cpu {

class Progress {
 public:
  // Advances whenever device work may have changed memory.
  uint64_t epoch() const { return epoch_; }
  void Advance() { ++epoch_; }

  // A stream is active while it has work, unless it waits for a marker.
  void StreamStarted() { ++active_streams_; }
  void StreamPaused() { --active_streams_; }

  // Every block of `launch` has had an idle turn that began in `epoch`. It is deadlocked once each
  // active stream has said so `patience` times, with no progress and with the host waiting.
  bool IsDeadlocked(const void* launch, uint64_t epoch, bool host_is_waiting, int patience) {
    const std::scoped_lock lock(mutex_);
    if (epoch != epoch_) return false;
    if (epoch != stalled_epoch_ || !host_is_waiting) patience_left_.clear();
    stalled_epoch_ = epoch;
    if (!host_is_waiting) return false;
    int& left = patience_left_.try_emplace(launch, patience).first->second;
    left = std::max(left - 1, 0);
    // A stream advances the epoch before it pauses, so the epoch is read last.
    return patience_left_.size() == active_streams_ &&
           std::ranges::all_of(patience_left_, [](auto entry) { return entry.second == 0; }) &&
           epoch == epoch_;
  }

 private:
  std::atomic<uint64_t> epoch_ = 1;
  std::atomic<size_t> active_streams_ = 0;
  std::mutex mutex_;
  uint64_t stalled_epoch_ = 0;
  std::unordered_map<const void*, int> patience_left_;
};

}  // namespace devsan::cpu
