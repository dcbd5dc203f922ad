#include "runtime/calls/operations/pool_pieces.h"

#include <algorithm>
#include <chrono>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "runtime/calls/operations/table_readers.h"
#include "runtime/checks/frees.h"
#include "runtime/checks/regions.h"

namespace devsan {
namespace {

// A launch that looks objects up as it runs must find them as they were when it was enqueued.
std::shared_ptr<Allocation> FindToChange(Runtime& runtime, Runtime::Lock& lock, uint64_t address) {
  if (!runtime.allocations.Find(address, false)) return nullptr;
  AwaitTableReaders(runtime, lock);
  const std::shared_ptr<Allocation> allocation = runtime.allocations.Find(address, false);
  return allocation && !allocation->IsFreed() && !runtime.IsUnloading() ? allocation : nullptr;
}

// Takes every piece out of the range, and then puts `piece` in, if there is one.
void Recut(Runtime& runtime, const CallSite& call, Allocation& allocation, uint64_t begin,
           uint64_t size, const Object* piece) {
  const uint64_t end = begin + std::min(size, allocation.End() - begin);
  for (const uint64_t changed : runtime.allocations.Recut(allocation, begin, end, piece, call.stack,
                                                          runtime.timeline.now() + 1)) {
    runtime.shadows.RelistPiece(allocation, changed);
  }
}

// Waits for pending work, and returns whether it has ended. Such work may be waiting for this
// thread, so that is given up after a while, and not tried again until that work has ended.
bool TryAwaitIdle(Runtime& runtime, Runtime::Lock& lock) {
  constexpr std::chrono::seconds kPatience(5);
  constexpr std::chrono::microseconds kSpin(200);
  struct Endless {
    std::shared_ptr<Marker> work;
  };
  std::shared_ptr<Marker>& endless = runtime.StateOf<Endless>().work;
  if (Callbacks::RunsOnThisThread() || (endless && !endless->Reached())) return false;
  const auto pending = runtime.timeline.HorizonOf(nullptr).markers;
  const auto is_running = [](const std::shared_ptr<Marker>& marker) { return !marker->Reached(); };
  const auto start = std::chrono::steady_clock::now();
  lock.unlock();
  auto running = std::ranges::find_if(pending, is_running);
  while (running != pending.end()) {
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > kPatience) break;
    // The shortest sleep takes longer than most work.
    waited < kSpin ? std::this_thread::yield() : std::this_thread::sleep_for(kSpin / 10);
    running = std::find_if(running, pending.end(), is_running);
  }
  runtime.retirer.Poll();  // Its reports must name the pieces as they were.
  lock = runtime.Enter();
  endless = running != pending.end() ? *running : nullptr;
  return endless == nullptr;
}

// Frees the pieces in the range. What their owners wrote means nothing to the next.
void TakeBack(Runtime& runtime, Runtime::Lock& lock, const CallSite& call, Allocation& allocation,
              uint64_t begin, uint64_t size) {
  std::vector<Region> used;
  for (auto next = allocation.pieces.lower_bound(begin);
       next != allocation.pieces.end() && next->first - begin < size; ++next) {
    const Object& piece = next->second;
    if (piece.kind == ObjectKind::kPoolPiece) used.push_back({piece.begin, piece.size});
  }
  const bool forgets = !used.empty() && allocation.planes.tracks_writes &&
                       runtime.Checks(abi::kCheckUnwritten) && TryAwaitIdle(runtime, lock);
  if (allocation.IsFreed() || runtime.IsUnloading()) return;
  Recut(runtime, call, allocation, begin, size, nullptr);
  if (!forgets) return;
  // Without memory for a plane, the bytes only go on counting as written.
  for (const Region& region : used) {
    static_cast<void>(runtime.shadows.MarkUnwritten(allocation, region));
  }
}

void Cut(Runtime& runtime, const CallSite& call, Allocation& allocation, uint64_t begin,
         uint64_t size) {
  if (size > allocation.End() - begin) {
    runtime.reports.Report(Overrun(call, {AccessType::kUse, {begin, size}}, allocation));
    size = allocation.End() - begin;
  }
  if (!allocation.has_pool) {
    Recut(runtime, call, allocation, allocation.begin, allocation.size, nullptr);
  }
  const Object piece{.kind = ObjectKind::kPoolPiece,
                     .name = call.function,
                     .begin = begin,
                     .size = size,
                     .allocated_at = call.stack};
  Recut(runtime, call, allocation, begin, size, &piece);
}

}  // namespace

void StartPool(Runtime& runtime, const CallSite& call, uint64_t begin, uint64_t size) {
  Runtime::Lock lock = runtime.Enter();
  if (const std::shared_ptr<Allocation> allocation = FindToChange(runtime, lock, begin)) {
    TakeBack(runtime, lock, call, *allocation, begin, size);
  }
}

void EndPool(Runtime& runtime, const CallSite& call, uint64_t begin, uint64_t size) {
  Runtime::Lock lock = runtime.Enter();
  if (const std::shared_ptr<Allocation> allocation = FindToChange(runtime, lock, begin)) {
    Object plain = static_cast<const Object&>(*allocation);
    plain.begin = begin;
    plain.size = std::min(size, allocation->End() - begin);
    Recut(runtime, call, *allocation, begin, size, &plain);
  }
}

void AddPiece(Runtime& runtime, const CallSite& call, uint64_t begin, uint64_t size) {
  Runtime::Lock lock = runtime.Enter();
  const std::shared_ptr<Allocation> allocation = FindToChange(runtime, lock, begin);
  if (allocation && size != 0) Cut(runtime, call, *allocation, begin, size);
}

void AddTensor(Runtime& runtime, const CallSite& call, const NewTensor& tensor) {
  Runtime::Lock lock = runtime.Enter();
  const std::shared_ptr<Allocation> allocation = FindToChange(runtime, lock, tensor.begin);
  if (!allocation || tensor.size == 0) return;
  allocation->is_frameworks = true;
  allocation->is_graphs |= tensor.is_graphs;
  const Region region{tensor.begin, std::min(tensor.size, allocation->End() - tensor.begin)};
  const bool is_restored = tensor.start == NewTensor::Start::kRestored;
  if (const Object* old = FindPiece(*allocation, tensor.begin);
      old != nullptr && old->begin == tensor.begin && old->size == tensor.size) {
    const bool is_replayed = tensor.start == NewTensor::Start::kReplayed;
    if (is_restored || (is_replayed && old->allocated_at == call.stack)) return;
  }
  // A graph's pieces end only when others take their place.
  const bool is_in_use =
      allocation->is_graphs || runtime.retirer.OldestPending() < allocation->last_piece_freed;
  const bool is_idle = !is_in_use || TryAwaitIdle(runtime, lock);
  if (allocation->IsFreed() || runtime.IsUnloading()) return;
  Cut(runtime, call, *allocation, tensor.begin, tensor.size);
  if (is_idle && !is_restored) {
    static_cast<void>(runtime.shadows.MarkUnwritten(*allocation, region));
  }
}

void FreeTensor(Runtime& runtime, const CallSite& call, uint64_t begin) {
  Runtime::Lock lock = runtime.Enter();
  const std::shared_ptr<Allocation> allocation = FindToChange(runtime, lock, begin);
  if (!allocation || allocation->is_graphs) return;
  const Object* piece = FindPiece(*allocation, begin);
  if (piece != nullptr && piece->begin == begin) {
    Recut(runtime, call, *allocation, begin, piece->size, nullptr);
  }
}

void FreePiece(Runtime& runtime, const CallSite& call, uint64_t begin) {
  Runtime::Lock lock = runtime.Enter();
  const std::shared_ptr<Allocation> allocation = FindToChange(runtime, lock, begin);
  if (!allocation) return;
  const Object* piece = FindPiece(*allocation, begin);
  if (piece != nullptr && piece->kind == ObjectKind::kPoolPiece && piece->begin == begin) {
    TakeBack(runtime, lock, call, *allocation, begin, piece->size);
    return;
  }
  const std::optional<ObjectInfo> object = runtime.allocations.Describe(begin, false);
  // A piece of no bytes was never listed.
  if (!object || object->kind != ObjectKind::kPoolPiece || begin == object->begin + object->size) {
    return;
  }
  const Cause cause = object->begin == begin ? Cause::kDoubleFree : Cause::kInteriorPointer;
  runtime.reports.Report(InvalidFree(call, cause, begin, object));
}

}  // namespace devsan
