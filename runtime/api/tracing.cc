#include "runtime/api/tracing.h"

#include <pthread.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "runtime/companion/client.h"
#include "runtime/core/polling_thread.h"

namespace devsan::api {
namespace {

// Never destroyed, because the program may call us from any destructor or thread.
struct Tracing {
  std::mutex mutex;
  std::atomic<bool> started = false;
  trace::Recorder* recorder = nullptr;
};

Tracing& TheTracing() {
  static Tracing* tracing = [] {
    pthread_atfork(nullptr, nullptr, [] { std::construct_at(&TheTracing()); });
    return new Tracing;
  }();
  return *tracing;
}

trace::Recorder* StartRecorder() {
  const std::optional<uint64_t> origin = companion::Options().time_origin;
  if (!origin) return nullptr;
  auto* recorder = new trace::Recorder(*origin, [is_first = true](std::string events) mutable {
    return companion::SendEvents(std::move(events), std::exchange(is_first, false));
  });
  new PollingThread("devsan-trace", [recorder] {
    std::this_thread::sleep_for(trace::kFlushPeriod);
    recorder->Flush();
    return PollingThread::Outcome::kBusy;
  });
  return recorder;
}

}  // namespace

trace::Recorder* TheRecorder() {
  Tracing& tracing = TheTracing();
  if (!tracing.started.load(std::memory_order_acquire)) {
    const std::scoped_lock lock(tracing.mutex);
    if (!tracing.started) tracing.recorder = StartRecorder();
    tracing.started = true;
  }
  return tracing.recorder;
}

void FinishRecording() {
  Tracing& tracing = TheTracing();
  if (tracing.started && tracing.recorder != nullptr) tracing.recorder->Finish();
}

}  // namespace devsan::api
