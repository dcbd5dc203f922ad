// Streams, events and host waits. Each takes the runtime's lock, unless it is given it.
#pragma once

#include <memory>
#include <vector>

#include "runtime/core/operation.h"
#include "runtime/core/runtime.h"

namespace devsan {

struct SharedEvent;

// Needs the runtime's lock.
struct Event {
  Device* device = nullptr;
  bool timed = true;
  bool interprocess = false;
  Horizon recorded;                     // Empty until it is recorded.
  std::shared_ptr<SharedEvent> shared;  // Once it has been exported or imported.

  // If it was last recorded on a stream that was being captured.
  std::shared_ptr<Capture> capture;
  std::vector<GraphNode*> capture_tail;
};

Status DefaultQueue(Runtime& runtime, Device& device, std::shared_ptr<Queue>& queue);
Status CreateQueue(Runtime& runtime, Device& device, StreamKind kind,
                   std::shared_ptr<Queue>& queue);
// Its work goes on.
void DestroyQueue(Runtime& runtime, const std::shared_ptr<Queue>& queue);
// Likewise, with the lock held.
void BuryStream(Runtime& runtime, Queue& queue);

// With `block` false, each gives kNotReady in place of waiting.
Status WaitForQueue(Runtime& runtime, const std::shared_ptr<Queue>& queue, bool block);
Status WaitForEvent(Runtime& runtime, Event& event, bool block);
Status WaitForDevice(Runtime& runtime, Runtime::Lock& lock, Device& device);
Status TimeBetween(Runtime& runtime, const Event& start, const Event& end, double& milliseconds);

// These always enqueue; see Submit in graph_calls.h.
Status Enqueue(Runtime& runtime, const std::shared_ptr<Queue>& queue, const RecordEvent& record);
Status Enqueue(Runtime& runtime, const std::shared_ptr<Queue>& queue, const AwaitEvent& await);
Status Enqueue(Runtime& runtime, const std::shared_ptr<Queue>& queue, const HostCall& call);

}  // namespace devsan
