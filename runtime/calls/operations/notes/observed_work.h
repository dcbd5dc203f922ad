// Tells the recorder of launches and transfers. With a null recorder, it does nothing.
#pragma once

#include <memory>

#include "runtime/checks/footprint.h"
#include "runtime/host/call_site.h"
#include "runtime/streams/launch.h"
#include "runtime/streams/timeline.h"
#include "runtime/trace/recorder.h"

namespace devsan {

// Times a launch or a transfer on its stream. Make it just before the work is enqueued, and call
// Finish just after.
class ObservedWork {
 public:
  ObservedWork(trace::Recorder* recorder, Queue& queue, const Launch& launch,
               const Footprint& footprint, LoadedKernel& code);
  // `transfer` needs its direction, addresses, size and whether it blocks.
  ObservedWork(trace::Recorder* recorder, Queue& queue, const CallSite& call,
               trace::Transfer transfer);

  void Finish() const;

 private:
  void Start(trace::Execution execution);

  trace::Recorder* recorder_;
  Stream& stream_;
  std::shared_ptr<trace::Execution> execution_;
};

trace::Direction DirectionOf(bool from_host, bool to_host);

}  // namespace devsan
