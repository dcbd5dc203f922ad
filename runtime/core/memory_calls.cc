#include "runtime/core/memory_calls.h"

#include <string>
#include <utility>

#include "runtime/core/graph_calls.h"
#include "runtime/core/graph_memory.h"
#include "runtime/core/host_process.h"
#include "runtime/core/stream_calls.h"

namespace devsan {
namespace {

using Origin = Allocation::Origin;

MemoryKind MemoryKindOf(ObjectKind kind) {
  if (kind == ObjectKind::kPinnedAllocation) return MemoryKind::kPinned;
  return kind == ObjectKind::kManagedAllocation ? MemoryKind::kManaged : MemoryKind::kDevice;
}

bool MayFree(Freer freer, const Allocation& allocation) {
  if (allocation.origin == Origin::kHeap) return freer == Freer::kKernel;
  if (allocation.origin == Origin::kImported || allocation.origin == Origin::kMapped ||
      allocation.kind == ObjectKind::kRegisteredHostMemory) {
    return false;
  }
  return freer ==
         (allocation.kind == ObjectKind::kPinnedAllocation ? Freer::kPinned : Freer::kDevice);
}

// Reports a bad free, or finds what a good one frees.
Status CheckFree(Runtime& runtime, const CallSite& call, Device& device, uint64_t address,
                 bool pinned, std::shared_ptr<Allocation>& allocation) {
  allocation = FindAllocation(runtime, device, address, false);
  std::optional<ObjectInfo> object;
  const Cause cause = JudgeFree(runtime, pinned ? Freer::kPinned : Freer::kDevice, address,
                                allocation.get(), object);
  if (cause == Cause::kNone) return {};
  Finding finding = call.NewFinding(FindingKind::kInvalidFree, cause);
  finding.accesses = {call.NewAccess(AccessType::kFree, address, 0)};
  finding.object = std::move(object);
  runtime.reports.Report(finding);
  return Status::Reported(Code::kInvalidValue);
}

Status NoteWholeAccess(Runtime& runtime, const CallSite& call, const Queue& queue,
                       const Moment& moment, Allocation& allocation, AccessType type) {
  if (!runtime.Checks(abi::kCheckRaces)) return {};
  const auto access = std::make_shared<HostAccess>(HostAccess{
      .type = type,
      .region = {allocation.begin, allocation.size},
      .moment = moment,
      .stream_number = queue.number,
      .call = call,
  });
  return runtime.Try(runtime.races.Add(allocation, access), *queue.device);
}

}  // namespace

Allocation FactsOf(const CallSite& call, ObjectKind kind, uint64_t size, unsigned flags) {
  Allocation facts;
  facts.kind = kind;
  facts.name = call.function;
  facts.size = size;
  facts.allocated_at = call.stack;
  facts.allocated_by = call.thread;
  facts.flags = flags;
  return facts;
}

std::shared_ptr<Allocation> Adopt(Runtime& runtime, Device& device, Allocation&& facts,
                                  const Memory& memory) {
  // What unseen code had here, it has freed.
  while (const std::shared_ptr<Allocation> stale =
             runtime.allocations.FindOverlapping(memory.address, memory.size)) {
    runtime.Release(stale);
  }
  auto allocation = std::make_shared<Allocation>(std::move(facts));
  allocation->begin = memory.address;
  allocation->memory = memory;
  allocation->device = &device;
  allocation->planes.tracks_writes = runtime.Checks(abi::kCheckUnwritten) &&
                                     !allocation->IsHostVisible() &&
                                     allocation->origin != Origin::kForeign;
  if (allocation->origin != Origin::kModule) allocation->planes.state = Planes::Written::kNothing;
  runtime.shadows.Add(*allocation);
  runtime.allocations.Add(allocation);
  return allocation;
}

Cause JudgeFree(Runtime& runtime, Freer freer, uint64_t address, const Allocation* allocation,
                std::optional<ObjectInfo>& object) {
  object =
      allocation != nullptr ? allocation->Info() : runtime.allocations.Describe(address, false);
  if (!object || (allocation != nullptr && allocation->origin == Origin::kModule)) {
    return Cause::kForeignPointer;
  }
  if (address != object->begin) return Cause::kInteriorPointer;
  if (allocation == nullptr || object->freed) return Cause::kDoubleFree;
  return MayFree(freer, *allocation) ? Cause::kNone : Cause::kWrongFreeFunction;
}

std::shared_ptr<const Memory> OwnMemory(Runtime& runtime, Device& device, const Memory& memory) {
  return {new Memory(memory), [&runtime, &device](const Memory* owned) {
            if (!runtime.IsUnloading()) device.backend().Free(*owned);
            delete owned;
          }};
}

Status HoldMemory(Runtime& runtime, Device& device, uint64_t size,
                  std::shared_ptr<const Memory>& held) {
  DEVSAN_TRY(runtime.Open(device));
  Result<Memory> memory = device.backend().Allocate(MemoryKind::kDevice, size);
  if (!memory) return runtime.Fail(memory.error(), device);
  held = OwnMemory(runtime, device, *memory);
  return {};
}

void FreeNow(Runtime& runtime, const CallSite& call,
             const std::shared_ptr<Allocation>& allocation) {
  runtime.allocations.MarkFreed(*allocation, call.stack, runtime.timeline.now() + 1);
  runtime.Release(allocation);
  runtime.ReleaseUnused();
}

Status BeginLifeOnStream(Runtime& runtime, const CallSite& call,
                         const std::shared_ptr<Queue>& queue, Allocation& allocation) {
  Moment moment;
  DEVSAN_TRY(runtime.Begin(queue, moment));
  DEVSAN_TRY(NoteWholeAccess(runtime, call, *queue, moment, allocation, AccessType::kWrite));
  return runtime.End(*queue);
}

Status NewAllocation(Runtime& runtime, Runtime::Lock& lock, Device& device, Allocation&& facts,
                     MemoryKind kind, std::shared_ptr<Allocation>& allocation) {
  DEVSAN_TRY(runtime.Open(device));
  Result<Memory> memory = device.backend().Allocate(kind, facts.size);
  if (!memory && facts.origin != Origin::kModule &&
      (!runtime.graveyard.empty() || !runtime.freed_on_streams.empty())) {
    runtime.AwaitAll(lock);
    runtime.Reclaim();
    memory = device.backend().Allocate(kind, facts.size);
  }
  if (!memory) return runtime.Fail(memory.error(), device);
  allocation = Adopt(runtime, device, std::move(facts), *memory);
  return {};
}

std::shared_ptr<Allocation> FindAllocation(Runtime& runtime, Device& device, uint64_t address,
                                           bool or_ends) {
  std::shared_ptr<Allocation> known = runtime.allocations.Find(address, or_ends);
  if ((known && known->origin != Origin::kForeign) || address == 0 || device.IsVirtual() ||
      runtime.IsUnloading()) {
    return known;
  }
  // What the program has freed may still be waiting to go back to the driver.
  if (!known && runtime.allocations.WasFreed(address)) return nullptr;
  const std::optional<Memory> memory = device.backend().FindForeign(known ? known->begin : address);
  if (known) {
    if (memory && memory->address == known->begin && memory->size == known->size) return known;
    runtime.Release(known);
    return FindAllocation(runtime, device, address, or_ends);
  }
  if (!memory) return nullptr;
  // A driver may round up what we asked it for, and an overrun into that is still an overrun.
  const auto ours = runtime.allocations.FindOverlapping(memory->address, memory->size);
  if (ours && ours->origin != Origin::kForeign) return nullptr;
  Allocation facts;
  facts.origin = Origin::kForeign;
  facts.kind = memory->kind == MemoryKind::kPinned    ? ObjectKind::kPinnedAllocation
               : memory->kind == MemoryKind::kManaged ? ObjectKind::kManagedAllocation
                                                      : ObjectKind::kDeviceAllocation;
  facts.name = "a library";
  facts.size = memory->size;
  return Adopt(runtime, device, std::move(facts), *memory);
}

Status Allocate(Runtime& runtime, const CallSite& call, Device& device, ObjectKind kind,
                uint64_t size, unsigned flags, uint64_t& address) {
  address = 0;
  if (size == 0) return device.Health();
  Runtime::Lock lock = runtime.Enter();
  std::shared_ptr<Allocation> allocation;
  DEVSAN_TRY(NewAllocation(runtime, lock, device, FactsOf(call, kind, size, flags),
                           MemoryKindOf(kind), allocation));
  address = allocation->begin;
  return {};
}

Status AllocateOnStream(Runtime& runtime, const CallSite& call, const std::shared_ptr<Queue>& queue,
                        Device& device, uint64_t size, uint64_t& address,
                        const std::shared_ptr<MemoryPool>& pool) {
  address = 0;
  if (size == 0) return {};
  Runtime::Lock lock = runtime.Enter();
  const DeviceSet peers = pool ? pool->peers : 0;
  if (queue->capture) {
    lock.unlock();
    AllocateInGraph allocate;
    DEVSAN_TRY(PlanAllocation(runtime, device, size, peers, allocate));
    address = allocate.memory->address;
    return Submit(runtime, call, queue, {allocate});
  }
  // A program that never waits would otherwise keep the shadow of all that it has freed.
  constexpr size_t kMaxFreedOnStreams = 1024;
  if (runtime.freed_on_streams.size() >= kMaxFreedOnStreams) runtime.Reclaim();
  runtime.Throttle(lock, *queue);

  Allocation facts = FactsOf(call, ObjectKind::kDeviceAllocation, size);
  facts.origin = Origin::kStreamOrdered;
  facts.pool = pool;
  if (pool) facts.peers = peers;
  std::shared_ptr<Allocation> allocation;
  DEVSAN_TRY(
      NewAllocation(runtime, lock, device, std::move(facts), MemoryKind::kDevice, allocation));
  address = allocation->begin;
  return BeginLifeOnStream(runtime, call, queue, *allocation);
}

Status Free(Runtime& runtime, const CallSite& call, Device& device, uint64_t address, bool pinned) {
  Runtime::Lock lock = runtime.Enter();
  if (address == 0) return runtime.Open(device);
  std::shared_ptr<Allocation> allocation;
  DEVSAN_TRY(CheckFree(runtime, call, device, address, pinned, allocation));
  Device& owner = *allocation->device;
  Status status;
  if (allocation->origin != Origin::kStreamOrdered) {
    status = WaitForDevice(runtime, lock, owner);
    // Another thread may have freed it meanwhile.
    DEVSAN_TRY(CheckFree(runtime, call, device, address, pinned, allocation));
  } else {
    // This kind of free waits for nothing, so it races with whatever the host has not waited for.
    const Moment moment{
        .stream = 0, .tick = runtime.timeline.now() + 1, .past = runtime.timeline.host()};
    if (!runtime.IsUnloading()) {
      DEVSAN_TRY(NoteWholeAccess(runtime, call, Queue{.device = &owner}, moment, *allocation,
                                 AccessType::kFree));
    }
    runtime.AwaitAll(lock);
    DEVSAN_TRY(CheckFree(runtime, call, device, address, pinned, allocation));
  }
  FreeNow(runtime, call, allocation);
  return status.code == Code::kUnloading ? Status() : status;
}

Status FreeOnStream(Runtime& runtime, const CallSite& call, const std::shared_ptr<Queue>& queue,
                    uint64_t address) {
  if (address == 0) return {};
  if (runtime.IsUnloading()) return Free(runtime, call, *queue->device, address, false);
  Runtime::Lock lock = runtime.Enter();
  if (queue->capture) {
    lock.unlock();
    FreeInGraph free;
    DEVSAN_TRY(PlanFree(runtime, address, free));
    return Submit(runtime, call, queue, {free});
  }
  std::shared_ptr<Allocation> allocation;
  DEVSAN_TRY(CheckFree(runtime, call, *queue->device, address, false, allocation));
  Moment moment;
  DEVSAN_TRY(runtime.Begin(queue, moment));
  DEVSAN_TRY(NoteWholeAccess(runtime, call, *queue, moment, *allocation, AccessType::kFree));
  runtime.allocations.MarkFreed(*allocation, call.stack, moment.tick);
  allocation->freed_on_stream = moment;
  runtime.freed_on_streams.push_back(allocation);
  DEVSAN_TRY(runtime.Try(runtime.shadows.Hide(*allocation, *queue->stream), *queue->device));
  return runtime.End(*queue);
}

Status RegisterHostMemory(Runtime& runtime, const CallSite& call, Device& device, uint64_t address,
                          uint64_t size, unsigned flags) {
  if (size == 0 || !IsReadable(address, size)) {
    return {Code::kInvalidValue, "the range is empty, or is not host memory"};
  }
  const Runtime::Lock lock = runtime.Enter();
  DEVSAN_TRY(runtime.Open(device));
  if (const auto other = runtime.allocations.FindOverlapping(address, size)) {
    if (other->kind == ObjectKind::kRegisteredHostMemory) return {Code::kAlreadyRegistered};
    return {Code::kInvalidValue, "the memory comes from " + other->name + ", so it is pinned"};
  }
  Result<Memory> memory = device.backend().Pin(reinterpret_cast<void*>(address), size);
  if (!memory) return runtime.Fail(memory.error(), device);
  Adopt(runtime, device, FactsOf(call, ObjectKind::kRegisteredHostMemory, size, flags), *memory);
  return {};
}

Status UnregisterHostMemory(Runtime& runtime, uint64_t address) {
  Runtime::Lock lock = runtime.Enter();
  const std::shared_ptr<Allocation> allocation = runtime.allocations.Find(address, false);
  if (!allocation || allocation->kind != ObjectKind::kRegisteredHostMemory ||
      allocation->begin != address) {
    return {Code::kNotRegistered, "no registered range starts at this address"};
  }
  const Status status = WaitForDevice(runtime, lock, *allocation->device);
  if (runtime.allocations.Find(address, false) == allocation) runtime.Release(allocation);
  if (!allocation->device->IsVirtual()) {
    // The driver must let go of it before the program registers it again.
    runtime.AwaitAll(lock);
    runtime.Reclaim();
  }
  runtime.ReleaseUnused();
  return status;
}

Status SetPeerAccess(Runtime& runtime, Device& device, Device& peer, bool enabled) {
  if (&device == &peer) return {Code::kInvalidDevice, "a device is not its own peer"};
  if (!device.IsVirtual()) {
    return {Code::kPeerAccessUnsupported, "devsan does not let one GPU reach another's memory"};
  }
  Runtime::Lock lock = runtime.Enter();
  if (device.Reaches(peer.index()) == enabled) {
    return {enabled ? Code::kPeerAccessAlreadyEnabled : Code::kPeerAccessNotEnabled};
  }
  if (!enabled) runtime.AwaitAll(lock);
  device.SetReaches(peer.index(), enabled);
  for (const std::shared_ptr<Allocation>& allocation : runtime.allocations.All()) {
    if (allocation->device != &peer) continue;
    if (!enabled) runtime.shadows.Unlist(*allocation);
    runtime.shadows.Relist(*allocation);
  }
  return {};
}

void SetPoolAccess(Runtime& runtime, MemoryPool& pool, const Device& peer, bool enabled) {
  Runtime::Lock lock = runtime.Enter();
  if (!enabled) runtime.AwaitAll(lock);
  const DeviceSet one = OnlyDevice(peer.index());
  pool.peers = enabled ? pool.peers | one : pool.peers & ~one;
  for (const std::shared_ptr<Allocation>& allocation : runtime.allocations.All()) {
    if (allocation->pool.get() != &pool) continue;
    runtime.allocations.SetPeers(*allocation, pool.peers);
    if (!enabled) runtime.shadows.Unlist(*allocation);
    runtime.shadows.Relist(*allocation);
  }
}

Status ResetDevice(Runtime& runtime, const CallSite& call, Device& device) {
  Runtime::Lock lock = runtime.Enter();
  static_cast<void>(WaitForDevice(runtime, lock, device));
  runtime.ReportLeaks(&device);
  std::erase_if(runtime.freed_on_streams, [&](const std::shared_ptr<Allocation>& allocation) {
    return allocation->device == &device;
  });
  // Managed variables stay, because the program holds their addresses.
  for (const std::shared_ptr<Allocation>& allocation : runtime.allocations.All()) {
    if (allocation->device != &device ||
        (allocation->origin == Origin::kModule && allocation->IsHostVisible())) {
      continue;
    }
    if (!allocation->IsFreed() && allocation->kind != ObjectKind::kRegisteredHostMemory) {
      runtime.allocations.MarkFreed(*allocation, call.stack, runtime.timeline.now() + 1);
    }
    runtime.Release(allocation);
  }
  const auto is_on_device = [&](const auto& entry) { return entry.first.second == &device; };
  std::erase_if(runtime.variables, is_on_device);
  std::erase_if(runtime.dynamic_shared_limits, is_on_device);
  for (const std::unique_ptr<Device>& peer : runtime.devices)
    device.SetReaches(peer->index(), false);
  device.ClearFault();
  runtime.ReleaseUnused();
  return {};
}

}  // namespace devsan
