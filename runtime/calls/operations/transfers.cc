#include "runtime/calls/operations/transfers.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/calls/operations/allocating.h"
#include "runtime/calls/operations/notes/element_types.h"
#include "runtime/calls/operations/notes/observed_work.h"
#include "runtime/calls/operations/unseen_work.h"
#include "runtime/calls/operations/waits.h"
#include "runtime/checks/copy_to_host.h"
#include "runtime/checks/regions.h"
#include "runtime/host/host_process.h"

namespace devsan {
namespace {

constexpr uint64_t kMaxPitch = INT32_MAX;

// Gives a region the pitch that back ends expect.
Status Normalize(Region& region) {
  if (region.height == 1) region.pitch = region.width;
  if (region.pitch < region.width) return {Code::kInvalidPitch, "the pitch is less than the width"};
  uint64_t span = 0;
  if (__builtin_mul_overflow(region.height, region.pitch, &span)) {
    return {Code::kInvalidValue, "the pitch times the height does not fit in 64 bits"};
  }
  return {};
}

// Finds what an end lies in, or reports why it is bad. `past` is what the transfer comes after.
Status Resolve(Runtime& runtime, const CallSite& call, Device& device, const VectorClock& past,
               RegionUse& end) {
  end.allocation = FindAllocation(runtime, device, end.region.begin, false);
  const std::optional<Finding> finding = CheckRegion(runtime.allocations, call, past, end);
  return finding ? runtime.Reject(*finding) : Status();
}

Status KeepOffHeap(Pace pace, std::initializer_list<const RegionUse*> ends) {
  for (const RegionUse* end : ends) {
    if (pace != Pace::kGraph && end->allocation &&
        end->allocation->origin == Allocation::Origin::kHeap) {
      return {Code::kInvalidValue, "only kernels can reach memory that a kernel allocated"};
    }
  }
  return {};
}

// In a synchronous transfer.
bool BlocksHost(const RegionUse& end) {
  return end.IsHostVisible() || end.allocation->has_blocking_transfers;
}

bool HostWaits(Pace pace, const RegionUse& to, const RegionUse& from) {
  if (pace == Pace::kSynchronous) return BlocksHost(to) || BlocksHost(from);
  return pace == Pace::kAsynchronous && (!to.allocation || (to.IsOnHost() && from.IsOnHost()));
}

// A skipped transfer causes no further findings, so what it would have written counts as written.
Status Skip(Runtime& runtime, Queue& queue, const RegionUse& to, Status why) {
  if (to.allocation) {
    const uint64_t size = std::min(to.region.Span(), to.allocation->End() - to.region.begin);
    DEVSAN_TRY(runtime.Try(
        runtime.shadows.MarkWritten(*to.allocation, {to.region.begin, size}, *queue.stream),
        *queue.device));
  }
  DEVSAN_TRY(runtime.End(queue));
  return why;
}

std::shared_ptr<HostAccess> AccessOf(const RegionUse& end, const CallSite& call, const Queue& queue,
                                     const Moment& moment) {
  return std::make_shared<HostAccess>(HostAccess{.type = end.type,
                                                 .region = end.region,
                                                 .moment = moment,
                                                 .stream_number = queue.number,
                                                 .call = call});
}

Failure NoteWrite(Runtime& runtime, const RegionUse& to, std::shared_ptr<HostAccess> write) {
  if (!to.allocation) return std::nullopt;
  if (to.region.IsContiguous() && to.region.Span() == to.allocation->size) {
    to.allocation->spoiled = false;
  }
  if (!runtime.Checks(abi::kCheckRaces)) return std::nullopt;
  if (to.allocation->IsHostVisible()) runtime.checks.pinned_sources.DeviceWillWrite(to.region);
  return runtime.checks.races.Add(*to.allocation, std::move(write));
}

// Everything about a good copy but moving its bytes.
Failure CheckCopy(Runtime& runtime, const CallSite& call, Queue& queue, const Moment& moment,
                  const RegionUse& to, const RegionUse& from, bool host_waits) {
  const std::shared_ptr<HostAccess> read = AccessOf(from, call, queue, moment);
  const std::shared_ptr<HostAccess> write = AccessOf(to, call, queue, moment);
  if (to.IsOnHost() && from.allocation && from.allocation->planes.tracks_writes) {
    read->unwritten = std::make_shared<UnlessRaced>(
        runtime.reports, [&collector = runtime.collector, begin = from.allocation->begin] {
          return collector.MayHoldRacyReads(begin);
        });
    DEVSAN_PASS_ON(CheckCopyToHost(*from.allocation, ElementTypeOf(runtime, from.allocation), *read,
                                   *queue.inspector));
  }
  if (to.allocation) {
    DEVSAN_PASS_ON(from.allocation
                       ? runtime.shadows.CarryWritten(*to.allocation, to.region, *from.allocation,
                                                      from.region, *queue.stream)
                       : runtime.shadows.MarkWritten(*to.allocation, to.region, *queue.stream));
  }
  if (!runtime.Checks(abi::kCheckRaces)) return NoteWrite(runtime, to, write);

  if (from.IsOnHost() && !host_waits) {
    const bool is_final =
        !from.allocation || (!runtime.callbacks.AnyPending() && !HasUnseenCode(runtime) &&
                             !runtime.checks.races.MayBeWritten(*from.allocation, from.region));
    if (is_final) {
      const uint64_t hash = HashHostMemory(from.region);
      write->content = Content{.value = hash};
      if (from.allocation) runtime.checks.pinned_sources.Watch(*from.allocation, read, hash);
    }
  }
  if (from.allocation) DEVSAN_PASS_ON(runtime.checks.races.Add(*from.allocation, read));
  return NoteWrite(runtime, to, write);
}

// The program may change pageable memory as soon as the call returns.
std::shared_ptr<const void> Stage(Transfer& transfer) {
  const std::shared_ptr<uint8_t[]> staged(new uint8_t[transfer.width * transfer.height]);
  for (uint64_t row = 0; row < transfer.height; ++row) {
    std::memcpy(staged.get() + row * transfer.width,
                static_cast<const uint8_t*>(transfer.from) + row * transfer.from_pitch,
                transfer.width);
  }
  transfer.from = staged.get();
  transfer.from_pitch = transfer.width;
  return staged;
}

Failure FillBytes(Stream& stream, const RegionUse& to, const Fill& fill, PendingWork& work) {
  const Region& region = to.region;
  if (fill.value_size == 1) {
    return stream.Fill(to.Data(), fill.value, region.width, region.height, region.pitch);
  }
  const auto rows = std::make_shared<std::vector<uint8_t>>(region.width * region.height);
  for (size_t i = 0; i < rows->size(); ++i) (*rows)[i] = fill.value >> (i % fill.value_size * 8);
  work.needs = rows;
  return stream.Copy(
      {to.Data(), rows->data(), region.width, region.height, region.pitch, region.width});
}

}  // namespace

Status Enqueue(Runtime& runtime, const CallSite& call, const std::shared_ptr<Queue>& queue,
               const Copy& copy, Pace pace) {
  Device& device = *queue->device;
  if (copy.to.width == 0 || copy.to.height == 0) return device.Health();
  RegionUse to{AccessType::kWrite, copy.to, copy.to_device};
  RegionUse from{AccessType::kRead, copy.from, copy.from_device};
  DEVSAN_TRY(Normalize(to.region));
  DEVSAN_TRY(Normalize(from.region));
  if (to.region.height > 1 && std::max(to.region.pitch, from.region.pitch) > kMaxPitch) {
    return {Code::kInvalidPitch, "the pitch is more than the device's memPitch"};
  }

  Runtime::Lock lock = runtime.Enter();
  Throttle(runtime, lock, *queue);
  // A GPU's driver waits for the stream before it writes pageable memory, which it must not do
  // under the lock. It reads such memory at once, which is too early for a graph.
  const auto is_pageable = [&](const RegionUse& end) {
    return !runtime.allocations.Find(end.region.begin, false) && IsReadable(end.region.begin);
  };
  if (device.capabilities().copies_pageable_memory_at_once &&
      (is_pageable(to) || (pace == Pace::kGraph && is_pageable(from)))) {
    DEVSAN_TRY(Drain(runtime, lock, *queue));
  }
  Moment moment;
  DEVSAN_TRY(runtime.Begin(queue, moment));
  Status resolved = Resolve(runtime, call, device, moment.past, to);
  if (resolved.ok()) resolved = Resolve(runtime, call, device, moment.past, from);
  if (resolved.ok()) resolved = KeepOffHeap(pace, {&to, &from});
  if (!resolved.ok()) return Skip(runtime, *queue, to, resolved);

  if ((copy.to_host && !to.IsHostVisible()) || (copy.from_host && !from.IsHostVisible())) {
    // Today's drivers mostly go by the addresses, and so do we.
    runtime.reports.Report(call.NewUndefinedCall(
        "is given device memory where its kind of copy says host memory", Severity::kWarning));
  }

  const bool host_waits = HostWaits(pace, to, from);
  DEVSAN_TRY(
      runtime.TryChecks(device, CheckCopy(runtime, call, *queue, moment, to, from, host_waits)));
  if (to.allocation && from.allocation) to.allocation->spoiled |= from.allocation->spoiled;
  Transfer transfer{to.Data(),        from.Data(),     to.region.width,
                    to.region.height, to.region.pitch, from.region.pitch};
  PendingWork work;
  if (!from.allocation && !host_waits && pace != Pace::kGraph) work.needs = Stage(transfer);
  const ObservedWork observed(runtime.reports.recorder(), *queue, call,
                              {.direction = DirectionOf(from.IsOnHost(), to.IsOnHost()),
                               .to = to.region.begin,
                               .from = from.region.begin,
                               .size = to.region.width * to.region.height,
                               .blocks = host_waits});
  DEVSAN_TRY(runtime.Try(queue->stream->Copy(transfer), device));
  observed.Finish();
  DEVSAN_TRY(runtime.End(*queue, std::move(work)));
  if (!host_waits) return {};
  return HostWait(runtime, lock, {{queue->tail}, moment.past}, device);
}

Status Enqueue(Runtime& runtime, const CallSite& call, const std::shared_ptr<Queue>& queue,
               const Fill& fill, Pace pace) {
  Device& device = *queue->device;
  if (fill.to.width == 0 || fill.to.height == 0) return device.Health();
  RegionUse to{AccessType::kWrite, fill.to, true};
  DEVSAN_TRY(Normalize(to.region));

  Runtime::Lock lock = runtime.Enter();
  Throttle(runtime, lock, *queue);
  Moment moment;
  DEVSAN_TRY(runtime.Begin(queue, moment));
  Status resolved = Resolve(runtime, call, device, moment.past, to);
  if (resolved.ok()) resolved = KeepOffHeap(pace, {&to});
  if (!resolved.ok()) return Skip(runtime, *queue, to, resolved);
  const std::shared_ptr<HostAccess> write = AccessOf(to, call, *queue, moment);
  if (fill.value_size == 1) write->content = Content{true, fill.value & 0xff};
  DEVSAN_TRY(runtime.TryChecks(
      device, runtime.shadows.MarkWritten(*to.allocation, to.region, *queue->stream)));
  DEVSAN_TRY(runtime.TryChecks(device, NoteWrite(runtime, to, write)));
  PendingWork work;
  const ObservedWork observed(runtime.reports.recorder(), *queue, call,
                              {.direction = trace::Direction::kFill,
                               .to = to.region.begin,
                               .size = to.region.width * to.region.height,
                               .blocks = pace == Pace::kSynchronous && BlocksHost(to)});
  DEVSAN_TRY(runtime.Try(FillBytes(*queue->stream, to, fill, work), device));
  observed.Finish();
  DEVSAN_TRY(runtime.End(*queue, std::move(work)));
  if (pace != Pace::kSynchronous || !BlocksHost(to)) return {};
  return HostWait(runtime, lock, {{queue->tail}, moment.past}, device);
}

}  // namespace devsan
