#include "runtime/memory/allocations.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "runtime/host/host_process.h"
#include "runtime/host/host_thread.h"
#include "runtime/trace/conversion.h"
#include "runtime/trace/recorder.h"

namespace devsan {
namespace {

const Object* ObjectOf(const Object& object) { return &object; }
const Object* ObjectOf(const std::shared_ptr<Allocation>& allocation) { return allocation.get(); }

// The last entry that begins at or below `address`, or the end.
auto AtOrBelow(auto& objects, uint64_t address) {
  const auto above = objects.upper_bound(address);
  return above == objects.begin() ? objects.end() : std::prev(above);
}

template <typename T>
std::vector<T> TakeOverlapping(std::map<uint64_t, T>& objects, uint64_t begin, uint64_t end) {
  auto next = AtOrBelow(objects, begin);
  if (next == objects.end() || next->second.End() <= begin) next = objects.lower_bound(begin);
  std::vector<T> taken;
  for (; next != objects.end() && next->first < end; next = objects.erase(next)) {
    taken.push_back(std::move(next->second));
  }
  return taken;
}

void ObserveAllocation(trace::Recorder* recorder, const Allocation& allocation) {
  if (recorder == nullptr) return;
  recorder->Add(trace::Allocation{
      {.thread = ThisThreadId(), .stack_id = recorder->IdOf(Frames(allocation.allocated_at))},
      trace::ToTrace(allocation.kind),
      allocation.name,
      allocation.begin,
      allocation.size,
      static_cast<uint32_t>(allocation.device->index()),
      allocation.origin == Allocation::Origin::kCall ||
          allocation.origin == Allocation::Origin::kStreamOrdered});
}

void ObserveFree(trace::Recorder* recorder, const Allocation& allocation) {
  if (recorder == nullptr) return;
  recorder->Add(trace::Free{
      {.thread = ThisThreadId(), .stack_id = recorder->IdOf(Frames(allocation.freed_at))},
      allocation.begin});
}

// Picks the object that an address most likely belongs to.
class Nearest {
 public:
  Nearest(uint64_t address, bool nearby) : address_(address), nearby_(nearby) {}

  const Object* best() const { return best_; }

  void ConsiderNeighbours(const auto& objects, const auto& accept) {
    const auto above = objects.upper_bound(address_);
    if (above != objects.begin()) Consider(std::prev(above)->second, accept);
    if (above != objects.end()) Consider(above->second, accept);
  }

 private:
  void Consider(const auto& candidate, const auto& accept) {
    constexpr uint64_t kLeastReach = 64 << 10;
    const Object& object = *ObjectOf(candidate);
    uint64_t distance = 0;
    if (address_ < object.begin) {
      distance = object.begin - address_ + 1;
    } else if (!object.Holds(address_)) {
      distance = address_ - object.End() + 1;
    }
    const uint64_t reach = nearby_ ? std::max(kLeastReach, object.size) : 1;
    if (distance <= reach && distance < distance_ && accept(candidate)) {
      best_ = &object;
      distance_ = distance;
    }
  }

  uint64_t address_;
  bool nearby_;
  const Object* best_ = nullptr;
  uint64_t distance_ = ~uint64_t{0};
};

}  // namespace

const Object* FindPiece(const Allocation& allocation, uint64_t address) {
  const auto entry = AtOrBelow(allocation.pieces, address);
  return entry != allocation.pieces.end() && address <= entry->second.End() ? &entry->second
                                                                            : nullptr;
}

bool Allocation::IsWritten(const Region& region) const {
  if (planes.state == Planes::Written::kEverything) return true;
  const auto range = AtOrBelow(planes.written_ranges, region.begin);
  return range != planes.written_ranges.end() && region.End() <= range->second;
}

ObjectInfo Allocation::InfoAt(uint64_t address, Tick tick) const {
  for (const auto* objects : {&pieces, &freed_pieces}) {
    const auto entry = AtOrBelow(*objects, address);
    if (entry == objects->end() || !entry->second.Holds(address)) continue;
    const Object* previous = entry->second.previous.get();
    const bool is_older = previous && previous->Holds(address) && tick < previous->freed_tick;
    return is_older ? previous->Info() : entry->second.Info(0);
  }
  return Info(0);
}

void Allocations::Add(std::shared_ptr<Allocation> allocation) {
  ObserveAllocation(recorder_, *allocation);
  const std::scoped_lock lock(mutex_);
  // Where a part of freed memory is mapped again, the rest stays freed.
  for (Freed& old : TakeOverlapping(freed_, allocation->begin, allocation->End())) {
    if (allocation->origin != Allocation::Origin::kMapped) break;
    if (old.begin < allocation->begin) {
      (freed_[old.begin] = old).size = allocation->begin - old.begin;
    }
    if (allocation->End() < old.End()) {
      old.size = old.End() - allocation->End();
      old.begin = allocation->End();
      freed_[old.begin] = old;
      freed_order_.push_back(old.begin);
    }
  }
  if (allocation->pool) allocation->pool->Take(allocation->size);
  const uint64_t begin = allocation->begin;
  live_[begin] = std::move(allocation);
}

void Allocations::MarkFreed(Allocation& allocation, SharedStack stack, Tick tick) {
  const std::scoped_lock lock(mutex_);
  if (allocation.pool) allocation.pool->used -= allocation.size;
  allocation.freed_at = std::move(stack);
  allocation.freed_tick = tick;
  ObserveFree(recorder_, allocation);
}

void Allocations::SetPeers(Allocation& allocation, DeviceSet peers) {
  const std::scoped_lock lock(mutex_);
  allocation.peers = peers;
}

void Allocations::Remove(const Allocation& allocation) {
  if (!allocation.IsFreed()) ObserveFree(recorder_, allocation);
  const std::scoped_lock lock(mutex_);
  if (allocation.IsFreed()) {
    const bool is_ours = allocation.kind != ObjectKind::kRegisteredHostMemory &&
                         allocation.backing == nullptr &&
                         allocation.device->capabilities().shadow_is_host_memory;
    freed_[allocation.begin] = {static_cast<const Object&>(allocation), is_ours};
    freed_order_.push_back(allocation.begin);
    if (freed_order_.size() > kMaxFreed) {
      if (const auto oldest = freed_.extract(freed_order_.front())) Forget(oldest.mapped());
      freed_order_.pop_front();
    }
  }
  live_.erase(allocation.begin);
}

void Allocations::Forget(const Freed& object) {
  // Ranges this close become one, so their number stays small.
  constexpr uint64_t kWidestGap = uint64_t{2} << 30;
  std::map<uint64_t, Freed>& ranges = forgotten_[object.kind];
  uint64_t begin = object.begin;
  uint64_t end = object.End();
  bool is_retired = object.is_retired;
  for (const Freed& near :
       TakeOverlapping(ranges, begin - std::min(begin, kWidestGap), end + kWidestGap)) {
    begin = std::min(begin, near.begin);
    end = std::max(end, near.End());
    is_retired &= near.is_retired;
  }
  ranges[begin] = {{.kind = object.kind, .begin = begin, .size = end - begin}, is_retired};
}

std::vector<uint64_t> Allocations::Recut(Allocation& allocation, uint64_t begin, uint64_t end,
                                         const Object* piece, const SharedStack& stack, Tick tick) {
  const std::scoped_lock lock(mutex_);
  std::map<uint64_t, Object>& pieces = allocation.pieces;
  // What lies outside every pool stays reachable, as pieces of the allocation's own kind.
  if (!std::exchange(allocation.has_pool, true)) {
    pieces[allocation.begin] = static_cast<const Object&>(allocation);
  }
  std::vector<uint64_t> changed;
  std::vector<Object> added;
  for (Object& old : TakeOverlapping(pieces, begin, end)) {
    changed.push_back(old.begin);
    if (old.kind == ObjectKind::kPoolPiece) {
      old.freed_at = stack;
      old.freed_tick = tick;
      allocation.last_piece_freed = tick;
      if (const auto captured = allocation.captured_pieces.extract(old.begin)) {
        *captured.mapped() = old;
      }
      allocation.freed_pieces[old.begin] = std::move(old);
      continue;
    }
    if (old.begin < begin) added.emplace_back(old).size = begin - old.begin;
    if (end < old.End()) {
      old.size = old.End() - end;
      old.begin = end;
      added.push_back(old);
    }
  }
  if (piece != nullptr) added.push_back(*piece);
  for (Object& object : added) {
    std::vector<Object> earlier =
        TakeOverlapping(allocation.freed_pieces, object.begin, object.End());
    if (!earlier.empty()) {
      earlier.front().previous = nullptr;
      object.previous = std::make_shared<Object>(std::move(earlier.front()));
    }
    changed.push_back(object.begin);
    pieces[object.begin] = std::move(object);
  }
  return changed;
}

std::shared_ptr<Allocation> Allocations::Find(uint64_t address, bool or_ends) const {
  const std::scoped_lock lock(mutex_);
  const auto entry = AtOrBelow(live_, address);
  if (entry == live_.end()) return nullptr;
  const Allocation& allocation = *entry->second;
  return allocation.Holds(address) || (or_ends && address == allocation.End()) ? entry->second
                                                                               : nullptr;
}

std::shared_ptr<Allocation> Allocations::FindOverlapping(uint64_t begin, uint64_t size) const {
  const std::scoped_lock lock(mutex_);
  const auto entry = AtOrBelow(live_, begin + size - 1);
  return entry != live_.end() && begin < entry->second->End() ? entry->second : nullptr;
}

bool Allocations::WasFreed(uint64_t address) const {
  const std::scoped_lock lock(mutex_);
  const auto entry = AtOrBelow(freed_, address);
  return entry != freed_.end() && entry->second.Holds(address);
}

std::vector<std::shared_ptr<Allocation>> Allocations::All() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<Allocation>> all;
  all.reserve(live_.size());
  for (const auto& [begin, allocation] : live_) all.push_back(allocation);
  return all;
}

std::optional<ObjectInfo> Allocations::Describe(uint64_t address, bool nearby, Tick tick,
                                                const Device* user) const {
  // Host addresses are used again, and have ordinary neighbours.
  const bool readable = IsReadable(address);
  const std::scoped_lock lock(mutex_);
  const auto any = [](const Object&) { return true; };
  if (const auto entry = AtOrBelow(live_, address); entry != live_.end()) {
    const Allocation& allocation = *entry->second;
    if (allocation.has_pool && address <= allocation.End() && tick < allocation.freed_tick) {
      Nearest piece(address, nearby);
      piece.ConsiderNeighbours(allocation.pieces, any);
      piece.ConsiderNeighbours(allocation.freed_pieces, any);
      return piece.best() != nullptr ? std::optional(piece.best()->Info(tick)) : std::nullopt;
    }
  }
  Nearest nearest(address, nearby && !readable);
  nearest.ConsiderNeighbours(live_, [&](const std::shared_ptr<Allocation>& allocation) {
    return user == nullptr || allocation->IsReachedBy(*user);
  });
  const auto is_still_free = [&](const Freed& object) {
    return !readable || !IsHostKind(object.kind) || object.is_retired;
  };
  nearest.ConsiderNeighbours(freed_, is_still_free);
  if (nearest.best() != nullptr) return nearest.best()->Info(tick);
  for (const auto& [kind, ranges] : forgotten_) {
    const auto range = AtOrBelow(ranges, address);
    if (range == ranges.end() || !range->second.Holds(address)) continue;
    if (readable && !range->second.is_retired) continue;
    return ObjectInfo{.kind = kind, .begin = address, .freed = true};
  }
  return std::nullopt;
}

std::string Allocations::ReadString(uint64_t address) const {
  const std::shared_ptr<Allocation> allocation = Find(address, false);
  if (!allocation || address - allocation->begin >= allocation->initial_bytes.size()) return "";
  const std::string_view rest = allocation->initial_bytes.substr(address - allocation->begin);
  return std::string(rest.substr(0, rest.find('\0')));
}

}  // namespace devsan
