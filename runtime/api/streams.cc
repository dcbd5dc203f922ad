// Streams, events and host callbacks.
#include <algorithm>

#include "runtime/api/call.h"

namespace devsan::api {
namespace {

// Priorities decide only what runs first, so they are kept but not passed on.
constexpr int kGreatestPriority = -5;

Status CreateStream(Call& call, cudaStream_t* stream, unsigned flags, int priority) {
  DEVSAN_TRY(NeedPointer(stream));
  DEVSAN_TRY(NeedFlags(flags, cudaStreamNonBlocking));
  std::shared_ptr<Queue> queue;
  DEVSAN_TRY(CreateQueue(call.runtime(), call.device(),
                         flags != 0 ? StreamKind::kNonBlocking : StreamKind::kBlocking, queue));
  queue->priority = std::clamp(priority, kGreatestPriority, 0);
  return Give(stream, Streams().Add(queue, queue->handle != nullptr ? queue->handle : NewHandle()));
}

template <typename T>
Status AskStream(Call& call, cudaStream_t stream, T* result, const auto& answer) {
  std::shared_ptr<Queue> queue;
  DEVSAN_TRY(call.FindQueue(stream, queue));
  return Give(result, answer(*queue));
}

Status AwaitStream(Call& call, cudaStream_t stream, bool block) {
  std::shared_ptr<Queue> queue;
  DEVSAN_TRY(call.FindQueue(stream, queue));
  return WaitForQueue(call.runtime(), queue, block);
}

Status CreateEvent(Call& call, cudaEvent_t* event, unsigned flags) {
  DEVSAN_TRY(NeedPointer(event));
  DEVSAN_TRY(
      NeedFlags(flags, cudaEventBlockingSync | cudaEventDisableTiming | cudaEventInterprocess));
  return Give(event, Events().Add(std::make_shared<Event>(
                         Event{.device = &call.device(),
                               .timed = (flags & cudaEventDisableTiming) == 0,
                               .interprocess = (flags & cudaEventInterprocess) != 0})));
}

Status Record(Call& call, cudaEvent_t handle, cudaStream_t stream, unsigned flags) {
  std::shared_ptr<Event> event;
  std::shared_ptr<Queue> queue;
  DEVSAN_TRY(NeedFlags(flags, cudaEventRecordExternal));
  DEVSAN_TRY(Call::FindEvent(handle, event));
  DEVSAN_TRY(call.FindQueue(stream, queue));
  if (event->device != queue->device) {
    return {Code::kInvalidHandle, "the event and the stream belong to different devices"};
  }
  return Submit(call.runtime(), {}, queue, {RecordEvent{event, flags != 0}});
}

Status AwaitEventOnHost(Call& call, cudaEvent_t handle, bool block) {
  std::shared_ptr<Event> event;
  DEVSAN_TRY(Call::FindEvent(handle, event));
  return WaitForEvent(call.runtime(), *event, block);
}

}  // namespace

extern "C" {

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return Serve([&](Call& call) { return CreateStream(call, stream, 0, 0); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return Serve([&](Call& call) { return CreateStream(call, stream, flags, 0); });
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  return Serve([&](Call& call) { return CreateStream(call, stream, flags, priority); });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return Serve([&](Call& call) {
    const std::shared_ptr<Queue> queue = Streams().Take(stream);
    if (!queue) return Status{Code::kInvalidHandle, "the stream was destroyed, or never created"};
    DestroyQueue(call.runtime(), queue);
    return Status();
  });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  if (least != nullptr) *least = 0;
  if (greatest != nullptr) *greatest = kGreatestPriority;
  return cudaSuccess;
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return Serve([&](Call& call) {
    return AskStream(call, stream, priority, [](const Queue& queue) { return queue.priority; });
  });
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return Serve([&](Call& call) {
    return AskStream(call, stream, flags, [](const Queue& queue) {
      return queue.kind == StreamKind::kNonBlocking ? cudaStreamNonBlocking : cudaStreamDefault;
    });
  });
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  return Serve([&](Call& call) {
    return AskStream(call, stream, id, [](const Queue& queue) { return queue.serial; });
  });
}

cudaError_t cudaStreamGetDevice(cudaStream_t stream, int* device) {
  return Serve([&](Call& call) {
    return AskStream(call, stream, device,
                     [](const Queue& queue) { return queue.device->index(); });
  });
}

// Every attribute of a stream is a hint about speed.
cudaError_t cudaStreamSetAttribute(cudaStream_t stream, cudaStreamAttrID /*attribute*/,
                                   const cudaStreamAttrValue* value) {
  return Serve([&](Call& call) {
    DEVSAN_TRY(NeedPointer(value));
    return call.Submit(stream, {});
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return Serve([&](Call& call) { return AwaitStream(call, stream, true); });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return Serve([&](Call& call) { return AwaitStream(call, stream, false); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t handle, unsigned flags) {
  return Serve([&](Call& call) {
    std::shared_ptr<Event> event;
    DEVSAN_TRY(NeedFlags(flags, cudaEventWaitExternal));
    DEVSAN_TRY(Call::FindEvent(handle, event));
    return call.Submit(stream, {AwaitEvent{event, flags != 0}});
  });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return Serve([&](Call& call) {
    if (function == nullptr) return InvalidValue("the function is null");
    return call.Submit(stream, {HostCall{[=] { function(data); }}});
  });
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data,
                                  unsigned flags) {
  return Serve([&](Call& call) {
    std::shared_ptr<Queue> queue;
    if (callback == nullptr) return InvalidValue("the function is null");
    DEVSAN_TRY(NeedFlags(flags, 0));
    DEVSAN_TRY(call.FindQueue(stream, queue));
    const auto run = [=, device = queue->device] {
      callback(stream, static_cast<cudaError_t>(device->Health().code), data);
    };
    return call.Submit(stream, {HostCall{run}}, Pace::kSynchronous);  // It cannot be captured.
  });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return Serve([&](Call& call) { return CreateEvent(call, event, 0); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return Serve([&](Call& call) { return CreateEvent(call, event, flags); });
}

cudaError_t cudaEventDestroy(cudaEvent_t handle) {
  return Serve([&](Call& call) {
    std::shared_ptr<Event> event;
    DEVSAN_TRY(Call::FindEvent(handle, event));
    // A marker's destructor calls the driver, which is gone by then.
    if (!call.runtime().IsUnloading()) Events().Take(handle);
    return Status();
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return Serve([&](Call& call) { return Record(call, event, stream, 0); });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  return Serve([&](Call& call) { return Record(call, event, stream, flags); });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return Serve([&](Call& call) { return AwaitEventOnHost(call, event, true); });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return Serve([&](Call& call) { return AwaitEventOnHost(call, event, false); });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return Serve([&](Call& call) {
    std::shared_ptr<Event> first;
    std::shared_ptr<Event> second;
    DEVSAN_TRY(Call::FindEvent(start, first));
    DEVSAN_TRY(Call::FindEvent(end, second));
    double time = 0;
    DEVSAN_TRY(TimeBetween(call.runtime(), *first, *second, time));
    return Give(milliseconds, time);
  });
}

cudaError_t cudaEventElapsedTime_v2(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return cudaEventElapsedTime(milliseconds, start, end);
}

}  // extern "C"
}  // namespace devsan::api
