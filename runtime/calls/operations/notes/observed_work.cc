#include "runtime/calls/operations/notes/observed_work.h"

#include <algorithm>
#include <utility>

#include "runtime/host/observed_call.h"
#include "runtime/memory/allocation.h"
#include "runtime/trace/conversion.h"

namespace devsan {

ObservedWork::ObservedWork(trace::Recorder* recorder, Queue& queue, const Launch& launch,
                           const Footprint& footprint, LoadedKernel& code)
    : recorder_(recorder), stream_(*queue.stream) {
  if (recorder == nullptr) return;
  const LaunchFacts& facts = launch.facts;
  recorder->NameThread(facts.host_thread.id, facts.host_thread.name);
  trace::Launch event = recorder->Describe(facts);
  event.filtered = !launch.selected;
  event.resident_blocks = std::max(
      0,
      code.Occupancy(facts.block[0] * facts.block[1] * facts.block[2], facts.dynamic_shared_size));
  for (const auto& [allocation, usage] : footprint.roots) {
    if (usage.Any()) event.objects.push_back(allocation->begin);
  }
  event.reaches_any = footprint.everywhere.Any();
  recorder->Add(std::move(event));
  Start({.launch_id = facts.id});
}

ObservedWork::ObservedWork(trace::Recorder* recorder, Queue& queue, const CallSite& call,
                           trace::Transfer transfer)
    : recorder_(recorder), stream_(*queue.stream) {
  if (recorder == nullptr) return;
  static_cast<trace::CallEvent&>(transfer) = EventOf(*recorder, call);
  transfer.id = recorder->NewTransferId();
  transfer.device = queue.device->index();
  transfer.stream = queue.number;
  recorder->Add(transfer);
  Start({.transfer_id = transfer.id});
}

// If the stream fails to take these calls, the work itself meets the same failure.
void ObservedWork::Start(trace::Execution execution) {
  execution_ = std::make_shared<trace::Execution>(execution);
  stream_.Call(
      [recorder = recorder_, execution = execution_] { execution->time = recorder->Now(); });
}

void ObservedWork::Finish() const {
  if (recorder_ == nullptr) return;
  stream_.Call([recorder = recorder_, execution = execution_] {
    execution->duration = recorder->Now() - execution->time;
    recorder->Add(*execution);
  });
}

trace::Direction DirectionOf(bool from_host, bool to_host) {
  using enum trace::Direction;
  if (from_host) return to_host ? kHostToHost : kHostToDevice;
  return to_host ? kDeviceToHost : kDeviceToDevice;
}

}  // namespace devsan
