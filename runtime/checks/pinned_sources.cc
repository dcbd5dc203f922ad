#include "runtime/checks/pinned_sources.h"

#include <xxhash.h>

#include <utility>

namespace devsan {

uint64_t HashHostMemory(const Region& region) {
  uint64_t hash = 0;
  for (uint64_t row = 0; row < region.height; ++row) {
    hash = XXH3_64bits_withSeed(reinterpret_cast<const void*>(region.Row(row)), region.width, hash);
  }
  return hash;
}

void PinnedSources::Watch(const Allocation& allocation, std::shared_ptr<const HostAccess> copy,
                          uint64_t hash) {
  const std::scoped_lock lock(mutex_);
  if (watched_.size() == kMaxWatched) watched_.pop_front();
  ObjectInfo object = allocation.InfoAt(copy->region.begin);
  watched_.push_back({std::move(copy), std::move(object), hash});
}

void PinnedSources::HostWaitedFor(const VectorClock& clock) {
  Settle([&](const HostAccess& copy) { return copy.moment.IsIn(clock); });
}

void PinnedSources::DeviceWillWrite(const Region& region) {
  Settle([&](const HostAccess& copy) { return copy.region.FirstShared(region).has_value(); });
}

void PinnedSources::DeviceWillWriteAnywhere() {
  Settle([](const HostAccess&) { return true; });
}

void PinnedSources::Settle(const std::function<bool(const HostAccess&)>& is_due) {
  const std::scoped_lock lock(mutex_);
  Region hashed;
  uint64_t hash = 0;
  std::erase_if(watched_, [&](const Watched& watched) {
    const HostAccess& copy = *watched.copy;
    if (!is_due(copy)) return false;
    if (std::exchange(hashed, copy.region) != copy.region) hash = HashHostMemory(copy.region);
    if (hash != watched.hash) {
      Finding finding = copy.call.NewFinding(FindingKind::kStreamRace, Cause::kPinnedSourceChanged);
      finding.accesses = {copy.Describe(copy.region.begin)};
      finding.object = watched.object;
      reports_.Report(finding);
    }
    return true;
  });
}

}  // namespace devsan
