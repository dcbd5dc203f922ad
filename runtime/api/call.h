// What every entry point of the CUDA runtime API shares.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/core/graph_calls.h"
#include "runtime/core/handles.h"
#include "runtime/core/observation.h"
#include "runtime/core/runtime.h"
#include "runtime/core/stream_calls.h"

namespace devsan::api {

Handles<Queue>& Streams();
Handles<Event>& Events();

// One call of the program's, on its thread.
class Call {
 public:
  explicit Call(const char* function);

  bool HasRuntime() const { return runtime_ != nullptr; }
  Runtime& runtime() const { return *runtime_; }
  const CallSite& site();

  // The calling thread's.
  Device& device() const;
  void SetDevice(Device& device) const;
  Status FindDevice(int ordinal, Device*& device) const;
  Status FindQueue(cudaStream_t stream, std::shared_ptr<Queue>& queue) const;
  static Status FindEvent(cudaEvent_t handle, std::shared_ptr<Event>& event);

  Status Submit(cudaStream_t stream, std::vector<Operation> operations,
                Pace pace = Pace::kAsynchronous);

  // A launch that fails is an error, where any other call is a warning.
  void IsLaunch(const Symbol* kernel) {
    is_launch_ = true;
    kernel_ = kernel;
  }
  // Reports a failure, and keeps it as the thread's last error.
  cudaError_t Finish(const Status& status);

 private:
  const char* function_;
  bool per_thread_stream_;
  ObservedCall observed_;
  Runtime* runtime_;
  std::optional<CallSite> site_;
  bool is_launch_ = false;
  const Symbol* kernel_ = nullptr;
};

// `body` takes a Call and gives a Status.
template <typename Body>
cudaError_t Serve(const Body& body, const char* function = __builtin_FUNCTION()) {
  Call call(function);
  if (!call.HasRuntime()) {
    return call.Finish({Code::kNotInitialized, "a device was used before this process forked"});
  }
  return call.Finish(body(call));
}

cudaError_t& LastError();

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

inline uint64_t AddressOf(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }
inline void* PointerTo(uint64_t address) { return reinterpret_cast<void*>(address); }

}  // namespace devsan::api
