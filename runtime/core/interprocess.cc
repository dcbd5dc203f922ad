#include "runtime/core/interprocess.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstring>
#include <string>
#include <thread>
#include <utility>

#include "runtime/core/memory_calls.h"

namespace devsan {

// What keeps an allocation's shared bytes, and its address.
struct SharedBacking {
  std::shared_ptr<SharedMemory> memory;
  std::shared_ptr<AddressRange> mapping;
  std::shared_ptr<const void> address;
};

struct SharedEvent {
  struct Counts {
    std::atomic<uint64_t> recorded;
    std::atomic<uint64_t> reached;
    std::atomic<pid_t> recorder;
  };

  Counts& counts() const { return *reinterpret_cast<Counts*>(mapping->data()); }

  std::shared_ptr<SharedMemory> memory;
  std::shared_ptr<AddressRange> mapping;
  uint64_t followed = 0;
};

namespace {

using Origin = Allocation::Origin;

Status OpenForeign(const SharedMemory::Name& name, std::shared_ptr<SharedMemory>& memory) {
  if (name.process == getpid()) {
    return {Code::kInvalidContext, "a process cannot open a handle that it exported itself"};
  }
  return SharedMemory::Open(name, memory);
}

// No pending work uses the allocation.
Status MoveToSharedMemory(Runtime& runtime, Allocation& allocation) {
  const auto backing = std::make_shared<SharedBacking>();
  DEVSAN_TRY(SharedMemory::Create(allocation.size, backing->memory));
  DEVSAN_TRY(backing->memory->Map(backing->mapping));
  if (allocation.planes.state != Planes::Written::kNothing) {
    std::memcpy(backing->mapping->data(), allocation.memory.data, allocation.size);
  }
  backing->address = OwnMemory(runtime, *allocation.device, allocation.memory);
  allocation.memory.data = backing->mapping->data();
  allocation.backing = backing;
  allocation.shared = backing->memory.get();
  runtime.shadows.AssumeWritten(allocation);
  return {};
}

// Has a stream of the runtime's own call `function` after `markers`. The program gains no order.
Status CallAside(Runtime& runtime, Device& device,
                 const std::vector<std::shared_ptr<Marker>>& markers,
                 std::function<void()> function, std::shared_ptr<Marker>& done) {
  Result<std::shared_ptr<Queue>> made =
      runtime.timeline.CreateQueue(device, StreamKind::kNonBlocking);
  if (!made) return runtime.Fail(made.error(), device);
  Queue& queue = **made;
  const Horizon after{markers, {}};
  Moment moment;
  DEVSAN_TRY(runtime.Begin(*made, moment, &after));
  DEVSAN_TRY(runtime.Try(queue.stream->Call(std::move(function)), device));
  DEVSAN_TRY(runtime.End(queue));
  done = queue.tail;
  BuryStream(runtime, queue);
  return {};
}

}  // namespace

Status NeedVirtualDevice(Runtime& runtime, const CallSite& call, Device& device) {
  if (device.IsVirtual()) return {};
  return runtime.Fail({ErrorKind::kUnsupported,
                       std::string(call.function) + " is not supported on a GPU; use --device cpu"},
                      device);
}

Status ExportAllocation(Runtime& runtime, const CallSite& call, uint64_t address,
                        const MemoryPool* pool, SharedMemory::Name& name) {
  Runtime::Lock lock = runtime.Enter();
  DEVSAN_TRY(NeedVirtualDevice(runtime, call, *runtime.devices.front()));
  // Its bytes move, and another thread may enqueue more work during each wait.
  while (runtime.retirer.OldestPending() != kNever) runtime.AwaitAll(lock);
  const std::shared_ptr<Allocation> allocation = runtime.allocations.Find(address, false);
  if (!allocation || allocation->IsFreed() || allocation->IsHostVisible() ||
      allocation->pool.get() != pool ||
      allocation->origin != (pool != nullptr ? Origin::kStreamOrdered : Origin::kCall)) {
    return {Code::kInvalidValue, "the pointer is not to device memory that this call can export"};
  }
  if (allocation->shared == nullptr) DEVSAN_TRY(MoveToSharedMemory(runtime, *allocation));
  name = allocation->shared->name();
  return {};
}

Status ImportAllocation(Runtime& runtime, const CallSite& call, Device& device,
                        const SharedMemory::Name& name, const std::shared_ptr<MemoryPool>& pool,
                        uint64_t& address) {
  const Runtime::Lock lock = runtime.Enter();
  DEVSAN_TRY(NeedVirtualDevice(runtime, call, device));
  const auto backing = std::make_shared<SharedBacking>();
  std::shared_ptr<const Memory> held;
  DEVSAN_TRY(OpenForeign(name, backing->memory));
  DEVSAN_TRY(backing->memory->Map(backing->mapping));
  DEVSAN_TRY(HoldMemory(runtime, device, backing->memory->size(), held));
  backing->address = held;
  Memory memory = *held;
  memory.data = backing->mapping->data();

  Allocation facts = FactsOf(call, ObjectKind::kDeviceAllocation, memory.size);
  facts.origin = pool ? Origin::kStreamOrdered : Origin::kImported;
  facts.backing = backing;
  facts.shared = backing->memory.get();
  facts.pool = pool;
  if (pool) facts.peers = pool->peers;
  runtime.shadows.AssumeWritten(*Adopt(runtime, device, std::move(facts), memory));
  address = memory.address;
  return {};
}

Status CloseImport(Runtime& runtime, const CallSite& call, uint64_t address) {
  Runtime::Lock lock = runtime.Enter();
  std::shared_ptr<Allocation> allocation = runtime.allocations.Find(address, false);
  if (!allocation || allocation->origin != Origin::kImported || allocation->begin != address) {
    return {Code::kInvalidValue, "no memory of another process was opened at this address"};
  }
  const Status status = WaitForDevice(runtime, lock, *allocation->device);
  if (!allocation->IsFreed()) FreeNow(runtime, call, allocation);
  return status;
}

Status ExportEvent(Runtime& runtime, const CallSite& call, Event& event, SharedMemory::Name& name) {
  const Runtime::Lock lock = runtime.Enter();
  DEVSAN_TRY(NeedVirtualDevice(runtime, call, *event.device));
  if (!event.shared) {
    const auto shared = std::make_shared<SharedEvent>();
    DEVSAN_TRY(SharedMemory::Create(sizeof(SharedEvent::Counts), shared->memory));
    DEVSAN_TRY(shared->memory->Map(shared->mapping));
    event.shared = shared;
    if (!event.recorded.markers.empty()) DEVSAN_TRY(AnnounceRecord(runtime, event));
  }
  name = event.shared->memory->name();
  return {};
}

Status ImportEvent(Runtime& runtime, const CallSite& call, const SharedMemory::Name& name,
                   Event& event) {
  DEVSAN_TRY(NeedVirtualDevice(runtime, call, *event.device));
  event.shared = std::make_shared<SharedEvent>();
  DEVSAN_TRY(OpenForeign(name, event.shared->memory));
  return event.shared->memory->Map(event.shared->mapping);
}

Status AnnounceRecord(Runtime& runtime, const Event& event) {
  if (!event.shared) return {};
  SharedEvent::Counts& counts = event.shared->counts();
  counts.recorder = getpid();
  const uint64_t number = event.shared->followed = ++counts.recorded;
  const auto announce = [shared = event.shared, number] {
    std::atomic<uint64_t>& reached = shared->counts().reached;
    for (uint64_t old = reached; old < number && !reached.compare_exchange_weak(old, number);) {
    }
  };
  Horizon& announced = runtime.announced;
  std::erase_if(announced.markers, [](const auto& marker) { return marker->Reached(); });
  announced.past.Merge(event.recorded.past);
  return CallAside(runtime, *event.device, event.recorded.markers, announce,
                   announced.markers.emplace_back(event.recorded.markers.front()));
}

Status FollowRecord(Runtime& runtime, Event& event) {
  if (!event.shared) return {};
  const uint64_t number = event.shared->counts().recorded;
  if (std::exchange(event.shared->followed, number) == number) return {};
  const auto await = [shared = event.shared, number] {
    const SharedEvent::Counts& counts = shared->counts();
    while (counts.reached < number && kill(counts.recorder, 0) == 0) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  };
  // The other process may have waited for any record of ours, and so pass its order back to us.
  event.recorded = {{nullptr}, runtime.announced.past};
  Status status = CallAside(runtime, *event.device, runtime.announced.markers, await,
                            event.recorded.markers.front());
  if (!status.ok()) event.recorded = {};
  return status;
}

}  // namespace devsan
