#include "runtime/calls/devices.h"

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <memory>
#include <string>

#include "runtime/calls/operations/allocating.h"
#include "runtime/calls/operations/kernel_limits.h"
#include "runtime/calls/operations/queues.h"
#include "runtime/calls/operations/submit.h"
#include "runtime/calls/operations/variables.h"
#include "runtime/calls/operations/waits.h"
#include "runtime/calls/session.h"
#include "runtime/checks/frees.h"

namespace devsan::calls {
namespace {

enum Limit : uint8_t { kStackSize, kPrintfBufferSize, kHeapSize, kLimits = 7 };

constexpr std::array<size_t, kLimits> kFirstLimits = {1024, 1 << 20, 8 << 20, 2, 2048, 64, 0};

// But for the named limits, these are only kept for the program to read back.
struct Tuning {
  std::atomic<bool> chosen = false;
  std::atomic<unsigned> flags = 0;
  std::atomic<unsigned> cache = 0;
  std::array<size_t, kLimits> limits = kFirstLimits;  // They need the runtime's lock.
};

std::array<Tuning, Device::kMaxDevices> tunings;

Tuning& TuningOf(const Device& device) { return tunings[device.index()]; }

void ApplyLimit(Device& device, unsigned limit, size_t value) {
  TuningOf(device).limits[limit] = value;
  if (limit == kPrintfBufferSize) device.backend().SetPrintfBufferSize(value);
  if (limit == kHeapSize && !UsesHip()) device.set_heap_limit(value);
  if (limit == kStackSize) device.backend().SetStackSize(value);
}

void RestoreLimits(Device& device) {
  for (unsigned limit = 0; limit < kLimits; ++limit) {
    const size_t first = kFirstLimits[limit];
    if (TuningOf(device).limits[limit] != first) ApplyLimit(device, limit, first);
  }
}

// Pools and mappings belong to no context. Managed variables stay too, because the program holds
// their addresses.
bool OutlivesContext(const Allocation& allocation) {
  using enum Allocation::Origin;
  return allocation.origin == kMapped ||
         (allocation.origin == kStreamOrdered && !allocation.IsFreed()) ||
         (allocation.origin == kModule && allocation.IsHostVisible());
}

// Frees the allocations that pass the test, which no pending work uses.
void FreeAll(Runtime& runtime, const CallSite& call,
             const std::function<bool(const Allocation&)>& test) {
  if (runtime.options.leak_check) ReportLeaks(runtime.allocations, test, runtime.reports);
  runtime.reclaimer.Forget([&](const auto& freed) { return test(*freed); });
  for (const std::shared_ptr<Allocation>& allocation : runtime.allocations.All()) {
    if (!test(*allocation)) continue;
    if (!allocation->IsFreed() && allocation->kind != ObjectKind::kRegisteredHostMemory) {
      MarkFreed(runtime, call, *allocation, runtime.timeline.now() + 1);
    }
    runtime.reclaimer.Release(allocation);
  }
}

Status SetPeerAccess(Call& call, int ordinal, bool enabled) {
  Runtime& runtime = call.runtime();
  Device& device = call.device();
  Device* peer = nullptr;
  DEVSAN_TRY(call.FindDevice(ordinal, peer));
  if (&device == peer) return {Code::kInvalidDevice, "a device is not its own peer"};
  DEVSAN_TRY(NeedPeerAccess(device));
  Runtime::Lock lock = runtime.Enter();
  if (device.Reaches(ordinal) == enabled) {
    return {enabled ? Code::kPeerAccessAlreadyEnabled : Code::kPeerAccessNotEnabled};
  }
  if (!enabled) AwaitAll(runtime, lock);
  device.SetReaches(ordinal, enabled);
  for (const std::shared_ptr<Allocation>& allocation : runtime.allocations.All()) {
    if (allocation->device != peer) continue;
    if (!enabled) runtime.shadows.Unlist(*allocation);
    runtime.shadows.Relist(*allocation);
  }
  return {};
}

}  // namespace

Status GetDeviceCount(Call& call, int* count) {
  Status has_one = call.ActOn(0);
  DEVSAN_TRY(Give(count, has_one.ok() ? call.runtime().devices.size() : 0));
  return has_one;
}

Status GetDevice(Call& call, int* ordinal) {
  DEVSAN_TRY(call.ActOn(call.device().index()));
  return Give(ordinal, call.device().index());
}

Status SetDevice(Call& call, int ordinal) {
  Device* device = nullptr;
  DEVSAN_TRY(call.FindDevice(ordinal, device));
  call.SetDevice(*device);
  TuningOf(*device).chosen = true;
  return {};
}

Status OpenDevice(Call& call, int ordinal, unsigned flags, unsigned has_flags) {
  Device* device = nullptr;
  DEVSAN_TRY(call.FindDevice(ordinal, device));
  if ((has_flags & 1) != 0) TuningOf(*device).flags = flags;
  const Runtime::Lock lock = call.runtime().Enter();
  return call.runtime().Open(*device);
}

bool IsInUse(Call& call, const Device& device) {
  const Runtime::Lock lock = call.runtime().Enter();
  return TuningOf(device).chosen || device.IsOpen();
}

Status SynchronizeDevice(Call& call) { return SynchronizeContext(call, call.context()); }

Status SynchronizeContext(Call& call, ContextId context) {
  Runtime::Lock lock = call.runtime().Enter();
  DEVSAN_TRY(call.runtime().captures.RefuseInCapture(call.device()));
  return WaitForDevice(call.runtime(), lock, call.device(), context);
}

Status ResetDevice(Call& call) {
  TakeLastError();
  if (call.context() == nullptr) EndContext(call, call.device(), nullptr);
  return {};
}

void EndContext(Call& call, Device& device, ContextId context) {
  Runtime& runtime = call.runtime();
  const CallSite& site = call.site();
  if (context != nullptr) NoteDestroyed(context);
  const auto is_owned = [&](const auto& object) {
    return object.device == &device && object.context == context;
  };
  for (const std::shared_ptr<Queue>& queue : HandlesOf<Queue>().TakeIf(is_owned)) {
    DestroyQueue(runtime, queue);
  }
  // A marker's destructor calls the driver, which is gone by then.
  if (!runtime.IsUnloading()) {
    HandlesOf<Event>().TakeIf(is_owned);
    HandlesOf<GraphInstance>().TakeIf(is_owned);
  }

  Runtime::Lock lock = runtime.Enter();
  static_cast<void>(WaitForDevice(runtime, lock, device));
  FreeAll(runtime, site, [&](const Allocation& allocation) {
    return is_owned(allocation) && !OutlivesContext(allocation);
  });
  ForgetVariables(runtime, device, context);
  if (context == nullptr) {
    ForgetKernelSettings(runtime, device);
    RestoreLimits(device);
    for (const auto& peer : runtime.devices) device.SetReaches(peer->index(), false);
  }
  device.heap()->most_used = device.heap()->used;
  device.ClearFault();
  runtime.reclaimer.GiveBackUnused();
}

Status GetDeviceHandle(Call& call, int* handle, int ordinal) {
  Device* device = nullptr;
  DEVSAN_TRY(call.FindDevice(ordinal, device));
  return Give(handle, ordinal);
}

Status GetDeviceName(Call& call, char* name, int size, int ordinal) {
  Device* device = nullptr;
  DEVSAN_TRY(NeedPointer(size > 0 ? name : nullptr));
  DEVSAN_TRY(call.FindDevice(ordinal, device));
  std::snprintf(name, size, "%s", device->backend().Name().c_str());
  return {};
}

Status GetTotalMemory(Call& call, size_t* size, int ordinal) {
  Device* device = nullptr;
  DEVSAN_TRY(call.FindDevice(ordinal, device));
  return Give(size, device->backend().TotalMemory());
}

Status GetFreeMemory(Call& call, size_t* free, size_t* total) {
  DEVSAN_TRY(call.NeedContext());
  if (call.runtime().IsUnloading()) return Status::Reported(Code::kUnloading);
  if (free != nullptr) *free = call.device().backend().FreeMemory();
  if (total != nullptr) *total = call.device().backend().TotalMemory();
  return {};
}

Status SetDeviceFlags(Call& call, unsigned flags) {
  constexpr unsigned kSchedules = 0b111;
  DEVSAN_TRY(NeedFlags(flags, 0xff));
  if (std::popcount(flags & kSchedules) > 1) return InvalidValue("the flags choose two schedules");
  TuningOf(call.device()).flags = flags;
  return {};
}

Status GetDeviceFlags(Call& call, unsigned* flags) {
  constexpr unsigned kMapsHostMemory = 8;
  return Give(flags, TuningOf(call.device()).flags | kMapsHostMemory);
}

Status SetLimit(Call& call, unsigned limit, size_t value) {
  DEVSAN_TRY(call.NeedContext());
  if (limit >= kLimits) return {Code::kUnsupportedLimit};
  Device& device = call.device();
  const Runtime::Lock lock = call.runtime().Enter();
  if (limit == kStackSize && value > kMaxProgramStack) {
    return InvalidValue("a thread's stack can have at most 512 KiB");
  }
  if (limit == kHeapSize && !UsesHip() && device.heap()->most_used != 0 &&
      value != device.heap_limit()) {
    return InvalidValue("the heap's size cannot change once a kernel has used the heap");
  }
  ApplyLimit(device, limit, value);
  return {};
}

Status GetLimit(Call& call, size_t* value, unsigned limit) {
  DEVSAN_TRY(call.NeedContext());
  if (limit >= kLimits) return {Code::kUnsupportedLimit};
  const Runtime::Lock lock = call.runtime().Enter();
  return Give(value, TuningOf(call.device()).limits[limit]);
}

Status SetCacheHint(Call& call, unsigned hint) {
  constexpr unsigned kHints = 4;
  if (hint >= kHints) return InvalidValue("no such cache configuration");
  TuningOf(call.device()).cache = hint;
  return {};
}

Status GetCacheHint(Call& call, unsigned* hint) {
  return Give(hint, TuningOf(call.device()).cache.load());
}

Status SetBankWidth(Call& /*call*/, unsigned width) {
  constexpr unsigned kWidths = 3;
  return width < kWidths ? Status() : InvalidValue("no such configuration of shared memory");
}

Status GetBankWidth(Call& /*call*/, unsigned* width) {
  constexpr unsigned kFourBytes = 1;
  return Give(width, kFourBytes);
}

Status CanAccessPeer(Call& call, int* can_access, int ordinal, int peer_ordinal) {
  Device* device = nullptr;
  Device* peer = nullptr;
  DEVSAN_TRY(call.FindDevice(ordinal, device));
  DEVSAN_TRY(call.FindDevice(peer_ordinal, peer));
  return Give(can_access, device != peer && device->capabilities().reaches_peers);
}

Status EnablePeerAccess(Call& call, int peer, unsigned flags) {
  DEVSAN_TRY(NeedFlags(flags, 0));
  return SetPeerAccess(call, peer, true);
}

Status DisablePeerAccess(Call& call, int peer) { return SetPeerAccess(call, peer, false); }

Status NeedPeerAccess(const Device& device) {
  if (device.capabilities().reaches_peers) return {};
  return {Code::kPeerAccessUnsupported, "devsan does not let one GPU reach another's memory"};
}

Status NeedMappableMemory(Call& call, Device& device) {
  if (device.capabilities().maps_files) return {};
  return call.runtime().Fail(
      {ErrorKind::kUnsupported,
       std::string(call.site().function) + " is not supported on a GPU; use --device cpu"},
      device);
}

}  // namespace devsan::calls
