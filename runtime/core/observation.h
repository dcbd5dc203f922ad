// Tells the recorder what the core does. With a null recorder, each of these does nothing.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runtime/core/allocation.h"
#include "runtime/core/call_site.h"
#include "runtime/core/footprint.h"
#include "runtime/core/kernel_manager.h"
#include "runtime/core/timeline.h"
#include "runtime/trace/recorder.h"

namespace devsan {

// `kind` is a value of --device, and `reason` says why `auto` chose it.
void ObserveDevices(trace::Recorder* recorder,
                    const std::vector<std::unique_ptr<Backend>>& backends, const std::string& kind,
                    const std::string& reason);
void ObserveAllocation(trace::Recorder* recorder, const Allocation& allocation);
void ObserveFree(trace::Recorder* recorder, const Allocation& allocation);

// One call of the program's. Those that it makes of the API in turn are part of it.
class ObservedCall {
 public:
  explicit ObservedCall(trace::Recorder* recorder);
  ObservedCall(const ObservedCall&) = delete;
  ~ObservedCall();

  // The calling thread's call waits for this.
  static void NoteWait(const Horizon& horizon);

  bool IsWanted() const { return recorder_ != nullptr; }
  // Only if it is wanted. `failure` is empty for none.
  void Finish(const CallSite& site, std::string failure) const;

 private:
  trace::Recorder* recorder_;
  uint64_t start_ = 0;
  trace::Wait wait_ = trace::Wait::kNone;
};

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
