#include "runtime/core/kernel_manager.h"

namespace devsan {

void KernelManager::Add(std::shared_ptr<const Launch> launch) {
  const std::scoped_lock lock(mutex_);
  const LaunchFacts& facts = launch->facts;
  if (launch->stamp_epoch != 0) by_stamp_[{launch->stamp_epoch, facts.stamps.base}] = launch;
  pending_[facts.device][facts.id] = std::move(launch);
}

void KernelManager::Retire(const Launch& launch) {
  const std::scoped_lock lock(mutex_);
  auto entry = pending_[launch.facts.device].extract(launch.facts.id);
  if (entry.empty() || launch.stamp_epoch == 0) return;
  retired_.push_back(std::move(entry.mapped()));
  if (retired_.size() > kMaxRetired) DropOldestRetired();
}

void KernelManager::Forget(Tick tick) {
  const std::scoped_lock lock(mutex_);
  while (!retired_.empty() && retired_.front()->moment.tick <= tick) DropOldestRetired();
}

void KernelManager::DropOldestRetired() {
  by_stamp_.erase({retired_.front()->stamp_epoch, retired_.front()->facts.stamps.base});
  retired_.pop_front();
}

std::shared_ptr<const Launch> KernelManager::FindPending(int device, uint32_t id) const {
  const std::scoped_lock lock(mutex_);
  const auto launches = pending_.find(device);
  if (launches == pending_.end()) return nullptr;
  const auto entry = launches->second.find(id);
  return entry == launches->second.end() ? nullptr : entry->second;
}

std::shared_ptr<const Launch> KernelManager::FindOwner(uint32_t stamp_epoch, uint64_t stamp) const {
  const std::scoped_lock lock(mutex_);
  auto entry = by_stamp_.upper_bound({stamp_epoch, stamp});
  if (entry == by_stamp_.begin()) return nullptr;
  const std::shared_ptr<const Launch>& launch = (--entry)->second;
  return launch->stamp_epoch == stamp_epoch && launch->facts.Owns(stamp) ? launch : nullptr;
}

uint64_t KernelManager::OldestStamp(uint32_t stamp_epoch) const {
  const std::scoped_lock lock(mutex_);
  const auto oldest = by_stamp_.lower_bound({stamp_epoch, 0});
  return oldest != by_stamp_.end() && oldest->first.first == stamp_epoch ? oldest->first.second
                                                                         : ~uint64_t{0};
}

std::vector<std::shared_ptr<const Launch>> KernelManager::Pending(int device) const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<const Launch>> launches;
  if (const auto entry = pending_.find(device); entry != pending_.end()) {
    for (const auto& [id, launch] : entry->second) launches.push_back(launch);
  }
  return launches;
}

bool KernelManager::empty() const {
  const std::scoped_lock lock(mutex_);
  return by_stamp_.empty();
}

size_t KernelManager::CountPending(int device) const {
  const std::scoped_lock lock(mutex_);
  const auto entry = pending_.find(device);
  return entry == pending_.end() ? 0 : entry->second.size();
}

}  // namespace devsan
