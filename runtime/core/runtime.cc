#include "runtime/core/runtime.h"

#include <algorithm>
#include <string>

#include "runtime/core/host_process.h"
#include "runtime/core/observation.h"
#include "runtime/core/unseen_code.h"

namespace devsan {
namespace {

// A GPU writes in bursts. On the virtual device a ring that stays in the cache is quicker.
uint64_t DefaultRingRecords(const Device& device) { return device.IsVirtual() ? 1 << 12 : 1 << 15; }

Devices MakeDevices(std::vector<std::unique_ptr<Backend>> backends) {
  Devices devices;
  for (std::unique_ptr<Backend>& backend : backends) {
    if (devices.size() == Device::kMaxDevices) break;
    devices.push_back(std::make_unique<Device>(devices.size(), std::move(backend)));
  }
  return devices;
}

Failure WaitFor(const std::vector<std::shared_ptr<Marker>>& markers) {
  const WaitingForDevice waiting;
  for (const std::shared_ptr<Marker>& marker : markers) DEVSAN_PASS_ON(marker->Wait());
  return std::nullopt;
}

}  // namespace

Runtime::Runtime(const RuntimeOptions& run_options, std::vector<std::unique_ptr<Backend>> backends,
                 KernelLoader::Generate generate, Reports& sink)
    : options(run_options),
      reports(sink),
      devices(MakeDevices(std::move(backends))),
      loader(std::move(generate)),
      allocations(reports.recorder()),
      pinned_sources(reports),
      collector(devices, kernels, allocations, reports),
      retirer(devices, collector, kernels, reports, options.kernel_timeout_seconds),
      graveyard(timeline),
      shadows(devices, allocations, graveyard),
      races(kernels, reports) {}

Runtime::~Runtime() {
  Lock lock = Enter();
  AwaitAll(lock);
  for (const std::shared_ptr<Allocation>& allocation : allocations.All()) Release(allocation);
  graveyard.ReleaseBefore(kNever);
}

Runtime::Lock Runtime::Enter() {
  Lock lock(mutex_);
  if (callbacks.any && callbacks.any.exchange(false)) {
    std::unique_lock news_lock(callbacks.mutex);
    const VectorClock reached = callbacks.reached;
    news_lock.unlock();
    if (!unloading_) LearnOrder(reached);
  }
  return lock;
}

Status Runtime::Fail(const Error& error, Device& device) {
  switch (error.kind) {
    case ErrorKind::kOutOfMemory:
      return {Code::kOutOfMemory, error.message};
    case ErrorKind::kInvalidValue:
      return {Code::kInvalidValue, error.message};
    case ErrorKind::kLaunchResources:
      return {Code::kLaunchOutOfResources, error.message};
    case ErrorKind::kUnsupported:
      reports.Report(Notice{.kind = NoticeKind::kUnsupportedCall,
                            .text = error.message,
                            .host_stack = CaptureHostStack()});
      return Status::Reported(Code::kNotSupported);
    case ErrorKind::kDeviceFault:
      retirer.Poll();  // A record may say why.
      if (!device.Health().ok()) return device.Health();
      device.Fault(Code::kLaunchFailure, ~0U);
      break;
    case ErrorKind::kToolFailure:
      break;
  }
  reports.Report(Notice{
      .kind = NoticeKind::kToolFailure, .text = error.message, .host_stack = CaptureHostStack()});
  return Status::Reported(error.kind == ErrorKind::kDeviceFault ? Code::kLaunchFailure
                                                                : Code::kUnknown);
}

Status Runtime::TryChecks(Device& device, Failure failure) {
  if (failure &&
      (failure->kind == ErrorKind::kOutOfMemory || failure->kind == ErrorKind::kInvalidValue)) {
    failure->kind = ErrorKind::kToolFailure;
  }
  return Try(failure, device);
}

Status Runtime::Open(Device& device) {
  if (unloading_) return Status::Reported(Code::kUnloading);
  DEVSAN_TRY(device.Health());
  const Failure failure =
      device.Open(options.ring_records != 0 ? options.ring_records : DefaultRingRecords(device));
  if (!failure) return {};
  return Fail({ErrorKind::kToolFailure, "cannot set up the device: " + failure->message}, device);
}

Status Runtime::Begin(const std::shared_ptr<Queue>& queue, Moment& moment, const Horizon* after) {
  DEVSAN_TRY(Open(*queue->device));
  if (!queue->stream) return {Code::kInvalidHandle, "the stream has been destroyed"};
  Result<Moment> begun = timeline.Begin(queue, after);
  if (!begun) return Fail(begun.error(), *queue->device);
  moment = std::move(*begun);
  return {};
}

Status Runtime::End(Queue& queue, PendingWork work) {
  if (!work.end) {
    Result<std::shared_ptr<Marker>> marker = queue.stream->Mark(false);
    if (!marker) return Fail(marker.error(), *queue.device);
    work.end = *marker;
  }
  queue.tail = work.end;
  work.tick = queue.last_tick;
  retirer.Add(queue.id, std::move(work));
  return {};
}

bool Runtime::HasUnseenCode() {
  if (unseen_code_ || devices.front()->IsVirtual()) return unseen_code_;
  const std::string library = FindClosedLibrary();
  if (library.empty()) return false;
  unseen_code_ = true;
  if (trace::Recorder* recorder = reports.recorder()) recorder->Add(trace::UnseenCode());
  std::string text = library + " uses the GPU directly, so what it launches is not checked";
  if (Checks(abi::kCheckUnwritten)) {
    text += "; it may write any allocation, so all global memory counts as written";
  }
  reports.Report(Notice{.text = text});
  shadows.AssumeAllWritten();
  return true;
}

void Runtime::Release(const std::shared_ptr<Allocation>& allocation) {
  if (!unloading_) {
    if (allocation->IsHostVisible()) {
      pinned_sources.DeviceWillWrite({allocation->begin, allocation->size});
    }
    static_cast<void>(TryChecks(*allocation->device, races.Remove(*allocation)));
    shadows.Remove(*allocation);
    if (allocation->backing) {
      graveyard.Bury([backing = std::move(allocation->backing)] {});
    } else if (allocation->origin != Allocation::Origin::kForeign) {
      const bool registered = allocation->kind == ObjectKind::kRegisteredHostMemory;
      graveyard.Bury([&backend = allocation->device->backend(), memory = allocation->memory,
                      registered] { registered ? backend.Unpin(memory) : backend.Free(memory); });
    }
  }
  allocations.Remove(*allocation);
}

void Runtime::ReleaseFreedOnStreams(const VectorClock& ended, Tick enqueued) {
  std::erase_if(freed_on_streams, [&](const std::shared_ptr<Allocation>& allocation) {
    if (allocation->freed_tick > enqueued || !allocation->freed_on_stream->IsIn(ended))
      return false;
    Release(allocation);
    return true;
  });
}

void Runtime::LearnOrder(const VectorClock& clock) {
  timeline.HostWaitedFor(clock);
  const VectorClock& host = timeline.host();
  pinned_sources.HostWaitedFor(host);
  static_cast<void>(TryChecks(*devices.front(), races.HostWaitedFor(host)));
  stamps.Forget(host);

  // Work that is not ordered after a free may still be running, so a free must wait for that too.
  const Tick settled = std::min(host.floor(), retirer.OldestPending() - 1);
  if (settled == timeline.now()) forgettable_ = {settled, settled};
  if (settled >= forgettable_.second) {
    ReleaseFreedOnStreams(host, forgettable_.first);
    kernels.Forget(forgettable_.first);
    if (kernels.empty()) collector.ForgetFlags();
    forgettable_ = {settled, timeline.now()};
  }
  ReleaseUnused();
}

void Runtime::ReleaseUnused() {
  if (unloading_) return;
  // A GPU's driver waits for the whole device when it frees memory.
  const Tick oldest_pending = retirer.OldestPending();
  if (oldest_pending == kNever || devices.front()->IsVirtual()) {
    graveyard.ReleaseBefore(oldest_pending);
  }
}

Status Runtime::HostWait(Lock& lock, const Horizon& horizon, Device& device) {
  if (unloading_) return Status::Reported(Code::kUnloading);
  ObservedCall::NoteWait(horizon);
  lock.unlock();
  const Failure failure = WaitFor(horizon.markers);
  retirer.Poll();
  lock = Enter();
  DEVSAN_TRY(Try(failure, device));
  LearnOrder(horizon.past);
  return device.Health();
}

Status Runtime::Drain(Lock& lock, const Queue& queue) {
  return HostWait(lock, {timeline.HorizonOf(queue).markers, {}}, *queue.device);
}

void Runtime::AwaitAll(Lock& lock) { Await(lock, timeline.HorizonOf(nullptr).markers); }

bool Runtime::HasSearchingLaunches() {
  if (unloading_) return false;
  return std::ranges::any_of(searching_launches,
                             [](const auto& entry) { return !entry.second->Reached(); });
}

void Runtime::AwaitSearchingLaunches(Lock& lock) {
  // Also for those that have ended: their records must be read against the table that they saw.
  if (searching_launches.empty()) return;
  std::vector<std::shared_ptr<Marker>> ends;
  ends.reserve(searching_launches.size());
  for (const auto& [stream, end] : searching_launches) ends.push_back(end);
  Await(lock, ends);
  std::erase_if(searching_launches,
                [&](const auto& entry) { return std::ranges::count(ends, entry.second) != 0; });
}

void Runtime::Await(Lock& lock, const std::vector<std::shared_ptr<Marker>>& markers) {
  if (unloading_) return;
  lock.unlock();
  const Failure failure = WaitFor(markers);
  retirer.Poll();
  lock = Enter();
  static_cast<void>(Try(failure, *devices.front()));
}

void Runtime::Throttle(Lock& lock, const Queue& queue) {
  const std::shared_ptr<Marker> backlog = retirer.Backlog(queue.id);
  if (!backlog) return;
  lock.unlock();
  WaitFor({backlog});  // The operation that follows meets the same failure.
  retirer.Poll();
  lock = Enter();
}

void Runtime::Reclaim() {
  VectorClock ended;
  ended.RaiseFloor(retirer.OldestPending() - 1);
  ReleaseFreedOnStreams(ended, kNever);
  graveyard.ReleaseBefore(retirer.OldestPending());
}

void Runtime::ReportPending() {
  Lock lock = Enter();
  const VectorClock ended = timeline.HorizonOf(nullptr).past;
  AwaitAll(lock);
  if (!unloading_) static_cast<void>(TryChecks(*devices.front(), races.Flush(ended)));
}

void Runtime::Finish() {
  Lock lock = Enter();
  if (unloading_) return;
  const Horizon horizon = timeline.HorizonOf(nullptr);
  static_cast<void>(HostWait(lock, horizon, *devices.front()));
  for (const std::unique_ptr<Device>& device : devices) {
    if (device->IsOpen()) device->backend().Synchronize();  // It flushes what kernels printed.
  }
  if (devices.front()->IsVirtual()) return;
  unloading_ = true;
  retirer.StopThread();
}

void Runtime::ReportLeaks(const Device* device) {
  if (!options.leak_check) return;
  for (const std::shared_ptr<Allocation>& allocation : allocations.All()) {
    const bool is_programs = allocation->origin == Allocation::Origin::kCall ||
                             allocation->origin == Allocation::Origin::kStreamOrdered ||
                             allocation->origin == Allocation::Origin::kHeap;
    // After a fault, the program could not have freed it.
    if (!is_programs || allocation->IsFreed() || !allocation->device->Health().ok() ||
        allocation->kind == ObjectKind::kRegisteredHostMemory ||
        (device != nullptr && allocation->device != device)) {
      continue;
    }
    reports.Report(Finding{
        .kind = FindingKind::kLeak,
        .object = allocation->Info(),
        .call = allocation->name,
        .host_stack = Frames(allocation->allocated_at),
        .host_thread = allocation->allocated_by ? *allocation->allocated_by : HostThread()});
  }
}

}  // namespace devsan
