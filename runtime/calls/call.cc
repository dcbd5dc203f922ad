#include "runtime/calls/call.h"

#include <atomic>
#include <cstring>
#include <map>
#include <string>
#include <utility>

#include "runtime/calls/operations/queues.h"
#include "runtime/calls/operations/submit.h"
#include "runtime/calls/operations/unseen_work.h"
#include "runtime/calls/session.h"
#include "runtime/calls/tracing.h"
#include "runtime/calls/virtual_devices.h"
#include "runtime/host/thread_state.h"

namespace devsan::calls {
namespace {

std::atomic<bool> uses_runtime_api = false;
std::atomic<bool> has_called_init = false;
thread_local int current_device = 0;
thread_local ContextId current_context = nullptr;
thread_local bool has_context = false;
thread_local CaptureMode capture_mode = CaptureMode::kGlobal;
thread_local Code last_error = Code::kSuccess;

struct DestroyedContext {};

struct OwnQueues {
  ~OwnQueues() {
    Runtime* runtime = RunningRuntime();
    for (const auto& [device, queue] : by_device) {
      if (runtime != nullptr && queue) DestroyQueue(*runtime, queue);
    }
  }

  std::map<const Device*, std::shared_ptr<Queue>> by_device;
};

// Programs expect these in the ordinary course of things.
bool IsRoutine(Code code) {
  return code == Code::kNotReady || code == Code::kAlreadyRegistered ||
         code == Code::kPeerAccessAlreadyEnabled || code == Code::kGraphUpdateFailure;
}

Runtime* RuntimeFor(const EntryPoint& entry) {
  const Api& api = entry.api;
  if (!has_called_init && std::strcmp(entry.name, "cuInit") == 0) has_called_init = true;
  if (api.is_hip && !UsesHip()) NoteHip();
  if (!api.is_driver) {
    if (!uses_runtime_api) uses_runtime_api = true;
    has_context = true;
  }
  return TheRuntime();
}

// Every use of the driver API starts by asking for a device, so nothing else needs this check.
Status NeedInit(Runtime& runtime) {
  if (has_called_init || uses_runtime_api) return {};
  const Runtime::Lock lock = runtime.Enter();
  if (HasUnseenCode(runtime)) return {};  // It may have called cuInit behind our back.
  return {Code::kNotInitialized, "call cuInit first"};
}

Code DriverCodeFor(Code code) {
  if (code == Code::kInvalidSymbol) return Code::kSymbolNotFound;
  if (code == Code::kInvalidDeviceFunction) return Code::kInvalidHandle;
  return code > Code::kUnloading && code < Code::kInvalidDeviceFunction ? Code::kInvalidValue
                                                                        : code;
}

}  // namespace

Call::Call(const EntryPoint& entry)
    : entry_(entry), observed_(TheRecorder()), runtime_(RuntimeFor(entry)) {}

const CallSite& Call::site() {
  if (!site_) site_.emplace(CallSite::Here(entry_.name, &entry_.api.words)).context = context();
  return *site_;
}

Device& Call::device() const {
  return device_ != nullptr ? *device_ : *runtime_->devices[current_device];
}

ContextId Call::context() const { return current_context; }

void Call::SetDevice(Device& device, ContextId context) const {
  has_context = true;
  current_context = context;
  current_device = device.index();
  if (!runtime_->IsUnloading()) device.backend().MakeCurrent();
}

Status Call::NeedContext() const {
  DEVSAN_TRY(NeedVisibleDevice(TheReports()));
  if (current_context != nullptr && HandlesOf<DestroyedContext>().Find(current_context)) {
    return {Code::kContextDestroyed, "this thread's current context has been destroyed"};
  }
  if (has_context) return {};
  const Runtime::Lock lock = runtime_->Enter();
  if (HasUnseenCode(*runtime_)) return {};  // It may have made one current behind our back.
  return {Code::kInvalidContext,
          "this thread has no current context; give it one with cuCtxSetCurrent"};
}

Status Call::RefuseInCallback() {
  if (std::strstr(entry_.name, "Launch") != nullptr) SetLaunch(nullptr);
  return {Code::kNotPermitted, "a function that a stream calls must not call the API"};
}

Status Call::RefuseIfUnsafe() const {
  if (!runtime_->captures.Any()) return {};
  const Runtime::Lock lock = runtime_->Enter();
  return runtime_->captures.RefuseUnsafeCall(capture_mode);
}

Status Call::FindDevice(int ordinal, Device*& device) const {
  DEVSAN_TRY(NeedInit(*runtime_));
  DEVSAN_TRY(NeedVisibleDevice(TheReports()));
  const size_t count = runtime_->devices.size();
  if (ordinal < 0 || static_cast<size_t>(ordinal) >= count) {
    return {Code::kInvalidDevice, "there is no device " + std::to_string(ordinal) +
                                      "; the last is " + std::to_string(count - 1)};
  }
  device = runtime_->devices[ordinal].get();
  return {};
}

Status Call::FindQueue(Handle stream, std::shared_ptr<Queue>& queue) const {
  constexpr Address kLegacy = 1;
  constexpr Address kPerThread = 2;
  if (AddressOf(stream) <= kPerThread) DEVSAN_TRY(NeedContext());
  if (AddressOf(stream) == kPerThread || (stream == nullptr && entry_.per_thread_stream)) {
    std::shared_ptr<Queue>& own = OfThisThread<OwnQueues>().by_device[&device()];
    if (!own) DEVSAN_TRY(CreateQueue(*runtime_, device(), StreamKind::kBlocking, own));
    queue = own;
    return {};
  }
  if (stream == nullptr || AddressOf(stream) == kLegacy) {
    return DefaultQueue(*runtime_, device(), queue);
  }
  queue = HandlesOf<Queue>().Find(stream);
  return queue ? Status() : UnknownHandle("stream");
}

Status Call::Submit(Handle stream, Operations operations) {
  std::shared_ptr<Queue> queue;
  DEVSAN_TRY(FindQueue(stream, queue));
  if (operations.empty()) return {};
  return devsan::Submit(*runtime_, site(), queue, std::move(operations), pace_);
}

int Call::Finish(const Status& status) {
  const Code code = entry_.api.is_driver ? DriverCodeFor(status.code) : status.code;
  const CodeWords& words = entry_.api.words;
  const bool failed = !status.ok() && !status.expected && !IsRoutine(code);
  if (observed_.IsWanted()) observed_.Finish(site(), failed ? words.name(code) : "");
  if (!status.ok() && code != Code::kNotReady && entry_.api.sets_last_error) last_error = code;
  if (failed && !status.reported) {
    Finding finding =
        site().NewFinding(FindingKind::kApiError, launch_ ? Cause::kLaunchFailed : Cause::kNone);
    finding.severity = launch_ ? Severity::kError : Severity::kWarning;
    if (launch_ && *launch_ != nullptr) finding.kernel = (*launch_)->name;
    finding.text = std::string(words.name(code)) + ": " +
                   (status.reason.empty() ? words.text(code) : status.reason);
    finding.status = static_cast<int32_t>(code);
    TheReports().Report(finding);
  }
  return static_cast<int>(code);
}

// A child may well ask about the device, or free what it inherited. One that gives it work loses
// that.
Status Call::RefuseAfterFork() {
  const auto is = [&](const char* word) { return std::strstr(entry_.name, word) != nullptr; };
  if (is("Launch")) {
    SetLaunch(nullptr);
  } else if (is("Alloc") || is("Malloc") || is("Memcpy") || is("Memset")) {
    TheReports().Report(Notice{
        .kind = NoticeKind::kUncheckedProcess,
        .text = "a process that is forked after the first use of a device cannot use one, as "
                "on a GPU; fork before that, or call exec in the child",
        .host_stack = CaptureHostStack()});
  }
  return {Code::kNotInitialized, "a device was used before this process forked"};
}

Status UnknownHandle(const std::string& what) {
  return {Code::kInvalidHandle,
          "the " + what + " was destroyed, perhaps by a reset of its device, or never created"};
}

bool UsesRuntimeApi() { return uses_runtime_api; }

bool HasContext() { return has_context; }

void DropContext() {
  has_context = false;
  current_context = nullptr;
}

void NoteDestroyed(ContextId context) {
  HandlesOf<DestroyedContext>().Add(std::make_shared<DestroyedContext>(),
                                    const_cast<Handle>(context));
}

int CurrentOrdinal() { return current_device; }

CaptureMode SwapCaptureMode(CaptureMode mode) { return std::exchange(capture_mode, mode); }

int PeekAtLastError() { return static_cast<int>(last_error); }
int TakeLastError() { return static_cast<int>(std::exchange(last_error, Code::kSuccess)); }

}  // namespace devsan::calls
