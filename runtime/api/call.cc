#include "runtime/api/call.h"

#include <pthread.h>

#include <map>
#include <string>

#include "runtime/api/dialect.h"
#include "runtime/api/per_thread_stream.h"
#include "runtime/api/session.h"
#include "runtime/api/tracing.h"

namespace devsan::api {
namespace {

thread_local int current_device = 0;

using OwnQueues = std::map<const Device*, std::shared_ptr<Queue>>;

// Unlike a thread_local object's, the main thread's stay usable in static destructors.
OwnQueues& QueuesOfThisThread() {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, [](void* value) {
      const std::unique_ptr<OwnQueues> queues(static_cast<OwnQueues*>(value));
      Runtime* runtime = RunningRuntime();
      for (const auto& [device, queue] : *queues) {
        if (runtime != nullptr && queue) DestroyQueue(*runtime, queue);
      }
    });
    return made;
  }();
  if (pthread_getspecific(key) == nullptr) pthread_setspecific(key, new OwnQueues);
  return *static_cast<OwnQueues*>(pthread_getspecific(key));
}

// Programs expect these in the ordinary course of things.
bool IsRoutine(Code code) {
  return code == Code::kNotReady || code == Code::kAlreadyRegistered ||
         code == Code::kPeerAccessAlreadyEnabled || code == Code::kGraphUpdateFailure;
}

}  // namespace

Handles<Queue>& Streams() {
  static auto& streams = *new Handles<Queue>;
  return streams;
}

Handles<Event>& Events() {
  static auto& events = *new Handles<Event>;
  return events;
}

cudaError_t& LastError() {
  thread_local cudaError_t error = cudaSuccess;
  return error;
}

Call::Call(const char* function)
    : function_(TakeNameOfCall(function)),
      per_thread_stream_(TakePerThreadStream()),
      observed_(TheRecorder()),
      runtime_(TheRuntime()) {}

const CallSite& Call::site() { return site_ ? *site_ : site_.emplace(CallSite::Here(function_)); }

Device& Call::device() const { return *runtime_->devices[current_device]; }

void Call::SetDevice(Device& device) const {
  current_device = device.index();
  if (!runtime_->IsUnloading()) device.backend().MakeCurrent();
}

Status Call::FindDevice(int ordinal, Device*& device) const {
  const size_t count = runtime_->devices.size();
  if (ordinal < 0 || static_cast<size_t>(ordinal) >= count) {
    return {Code::kInvalidDevice, "there is no device " + std::to_string(ordinal) +
                                      "; the last is " + std::to_string(count - 1)};
  }
  device = runtime_->devices[ordinal].get();
  return {};
}

Status Call::FindQueue(cudaStream_t stream, std::shared_ptr<Queue>& queue) const {
  if (stream == cudaStreamPerThread || (stream == nullptr && per_thread_stream_)) {
    std::shared_ptr<Queue>& own = QueuesOfThisThread()[&device()];
    if (!own) DEVSAN_TRY(CreateQueue(*runtime_, device(), StreamKind::kBlocking, own));
    queue = own;
    return {};
  }
  if (stream == nullptr || stream == cudaStreamLegacy) {
    return DefaultQueue(*runtime_, device(), queue);
  }
  queue = Streams().Find(stream);
  if (!queue) return {Code::kInvalidHandle, "the stream was destroyed, or never created"};
  return {};
}

Status Call::FindEvent(cudaEvent_t handle, std::shared_ptr<Event>& event) {
  event = Events().Find(handle);
  if (!event) return {Code::kInvalidHandle, "the event was destroyed, or never created"};
  return {};
}

Status Call::Submit(cudaStream_t stream, std::vector<Operation> operations, Pace pace) {
  std::shared_ptr<Queue> queue;
  DEVSAN_TRY(FindQueue(stream, queue));
  if (operations.empty()) return {};
  return devsan::Submit(*runtime_, site(), queue, std::move(operations), pace);
}

cudaError_t Call::Finish(const Status& status) {
  const auto error = static_cast<cudaError_t>(status.code);
  const auto name = [&] { return UsesHip() ? HipErrorName(error) : cudaGetErrorName(error); };
  if (observed_.IsWanted())
    observed_.Finish(site(), status.ok() || IsRoutine(status.code) ? "" : name());
  if (status.ok() || status.code == Code::kNotReady) return error;
  LastError() = error;
  if (status.reported || IsRoutine(status.code)) return error;
  Finding finding =
      site().NewFinding(FindingKind::kApiError, is_launch_ ? Cause::kLaunchFailed : Cause::kNone);
  finding.severity = is_launch_ ? Severity::kError : Severity::kWarning;
  if (kernel_ != nullptr) finding.kernel = kernel_->name;
  finding.text = std::string(name()) + ": " +
                 (status.reason.empty() ? cudaGetErrorString(error) : status.reason);
  TheReports().Report(finding);
  return error;
}

}  // namespace devsan::api
