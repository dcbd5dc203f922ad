// What every call of the program's shares, whichever API it comes through.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/calls/arguments.h"
#include "runtime/devices/runtime.h"
#include "runtime/host/handles.h"
#include "runtime/host/observed_call.h"

namespace devsan::calls {

struct Api {
  CodeWords words;
  bool is_hip = false;
  bool sets_last_error = true;
  // The driver API gives a thread no context by itself, and has fewer statuses.
  bool is_driver = false;
};

// A function as the program knows it.
struct EntryPoint {
  const Api& api;
  const char* name;
  bool per_thread_stream = false;  // The null stream is then the calling thread's own.
};

using Operations = std::vector<Operation>;

// One call, on the program's thread.
class Call {
 public:
  explicit Call(const EntryPoint& entry);

  bool HasRuntime() const { return runtime_ != nullptr; }
  Runtime& runtime() const { return *runtime_; }
  const CallSite& site();
  void SetSite(CallSite site) { site_ = std::move(site); }
  const Api& api() const { return entry_.api; }
  bool has_per_thread_stream() const { return entry_.per_thread_stream; }

  // The calling thread's.
  Device& device() const;
  ContextId context() const;
  void SetDevice(Device& device, ContextId context = nullptr) const;
  // For the rest of this call, `device` gives that one.
  Status ActOn(int ordinal) { return FindDevice(ordinal, device_); }
  // Fails unless the thread has a current context, and that still exists.
  Status NeedContext() const;
  // The one that work on the stream belongs to.
  ContextId ContextOf(const Queue& queue) const { return queue.context.value_or(context()); }

  // For a call that a graph would not replay: fails, and spoils the capture, if one forbids it.
  Status RefuseIfUnsafe() const;

  Status FindDevice(int ordinal, Device*& device) const;
  Status FindQueue(Handle stream, std::shared_ptr<Queue>& queue) const;

  // Its operations then wait as a copy without a stream does, and cannot be captured.
  void MakeSynchronous() { pace_ = Pace::kSynchronous; }
  Status Submit(Handle stream, Operations operations);

  // A launch that fails is an error, where any other call is a warning. The kernel may be null.
  void SetLaunch(std::optional<const Symbol*> kernel) { launch_ = kernel; }
  // For a call that has no runtime.
  Status RefuseAfterFork();
  Status RefuseInCallback();
  // Reports a failure, keeps it as the thread's last error, and gives its number.
  int Finish(const Status& status);

 private:
  const EntryPoint entry_;
  ObservedCall observed_;
  Runtime* runtime_;
  Device* device_ = nullptr;
  std::optional<CallSite> site_;
  Pace pace_ = Pace::kAsynchronous;
  std::optional<const Symbol*> launch_;
};

// `body` takes a Call and gives a Status.
int Serve(const EntryPoint& entry, const auto& body) {
  Call call(entry);
  if (Callbacks::RunsOnThisThread()) return call.Finish(call.RefuseInCallback());
  return call.Finish(call.HasRuntime() ? body(call) : call.RefuseAfterFork());
}

// Whether the program has called a runtime API, which keeps each primary context alive.
bool UsesRuntimeApi();
// Whether a context is current on this thread. Every call but the driver's makes one so.
bool HasContext();
void DropContext();
// Threads that have it current can no longer use it.
void NoteDestroyed(ContextId context);

// Of the calling thread's device.
int CurrentOrdinal();

// Gives the calling thread's old mode.
CaptureMode SwapCaptureMode(CaptureMode mode);

int PeekAtLastError();
int TakeLastError();

Status UnknownHandle(const std::string& what);
inline Status InvalidValue(const char* reason) { return {Code::kInvalidValue, reason}; }
inline Status NeedPointer(const void* pointer) {
  return pointer != nullptr ? Status() : InvalidValue("a pointer argument is null");
}
inline Status NeedFlags(unsigned flags, unsigned known) {
  return (flags & ~known) == 0 ? Status() : InvalidValue("the flags are not valid");
}

template <typename T, typename Value>
Status Give(T* result, Value value) {
  DEVSAN_TRY(NeedPointer(result));
  *result = static_cast<T>(value);
  return {};
}

}  // namespace devsan::calls
