// Reads the traces that sanitizer-run --record writes.
// Needs C++17; link with -ldevsan-trace -pthread.
#ifndef DEVSAN_TRACE_H_
#define DEVSAN_TRACE_H_

#include <cstdint>
#include <string>

#include "trace_events.h"

namespace devsan::trace {

// The newest format that this library reads. It reads all earlier ones too.
inline constexpr std::uint32_t kFormat = 1;

// Override what you need. Events come in the order of the file, on the thread that calls Read.
// An event holds only during its call. The stacks and kernels that it points to hold until Read
// returns, and a launch until its LaunchEnd.
class Listener {
 public:
  virtual ~Listener() = default;

  virtual void OnRecording(const Recording& /*event*/) {}
  virtual void OnEnd(const End& /*event*/) {}
  virtual void OnProcess(const Process& /*event*/) {}
  virtual void OnExit(const Exit& /*event*/) {}
  virtual void OnUnseenCode(const UnseenCode& /*event*/) {}
  virtual void OnThread(const Thread& /*event*/) {}
  virtual void OnDevice(const Device& /*event*/) {}
  virtual void OnStack(const Stack& /*event*/) {}
  virtual void OnCall(const Call& /*event*/) {}
  virtual void OnAllocation(const Allocation& /*event*/) {}
  virtual void OnFree(const Free& /*event*/) {}
  virtual void OnTransfer(const Transfer& /*event*/) {}
  virtual void OnRangeBegin(const RangeBegin& /*event*/) {}
  virtual void OnRangeEnd(const RangeEnd& /*event*/) {}
  virtual void OnMark(const Mark& /*event*/) {}
  virtual void OnKernel(const Kernel& /*event*/) {}
  virtual void OnLaunch(const Launch& /*event*/) {}
  virtual void OnExecution(const Execution& /*event*/) {}
  virtual void OnWarpAccess(const WarpAccess& /*event*/) {}
  virtual void OnRecord(const Record& /*event*/) {}
  virtual void OnLaunchEnd(const LaunchEnd& /*event*/) {}
  virtual void OnFinding(const Finding& /*event*/) {}
  virtual void OnNotice(const Notice& /*event*/) {}
  virtual void OnSourceLine(const SourceLine& /*event*/) {}
  virtual void OnCaptureBegin(const CaptureBegin& /*event*/) {}
  virtual void OnCaptureEnd(const CaptureEnd& /*event*/) {}

  // After each chunk of the file. `total_bytes` is zero for a pipe.
  virtual void OnProgress(std::uint64_t /*bytes*/, std::uint64_t /*total_bytes*/) {}

  // Call it from any of the above, and no further event comes.
  void Stop() { stopped_ = true; }
  bool IsStopped() const { return stopped_; }

 private:
  bool stopped_ = false;
};

enum class Outcome : std::uint8_t {
  kComplete,
  kStopped,    // The listener asked for that.
  kLimited,    // A limit stopped the recording, so the trace holds only the start of the run.
  kTruncated,  // The file ends early. The listener got all that comes before.
  kRefused,    // The file cannot be read, or is foreign, newer or damaged. Discard what came.
};

// Of what was read.
struct Totals {
  Outcome outcome = Outcome::kRefused;
  std::string problem;  // For the last three outcomes: a sentence that names the file.

  std::uint64_t bytes = 0;
  std::uint64_t duration = 0;  // The latest time of any event.
  std::uint64_t processes = 0;
  std::uint64_t calls = 0;
  std::uint64_t allocations = 0;
  std::uint64_t transfers = 0;
  std::uint64_t launches = 0;
  std::uint64_t accesses = 0;  // Each lane's counts.
  std::uint64_t records = 0;
  std::uint64_t findings = 0;
  std::uint64_t unknown_events = 0;  // From a newer writer; they were skipped.
};

// The memory that it needs depends on the program, not on how long that ran.
[[nodiscard]] Totals Read(const std::string& path, Listener& listener);

}  // namespace devsan::trace

#endif  // DEVSAN_TRACE_H_
