// Recording a stream's operations into a graph, in place of running them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/core/graph.h"
#include "runtime/core/runtime.h"

namespace devsan {

struct Capture {
  uint64_t id = 0;
  std::shared_ptr<Graph> graph;
  const Queue* origin = nullptr;
  bool invalidated = false;
  bool ended = false;
};

// These take the runtime's lock.
Status BeginCapture(Runtime& runtime, const std::shared_ptr<Queue>& queue,
                    std::shared_ptr<Graph> graph, std::vector<GraphNode*> dependencies);
Status EndCapture(Runtime& runtime, Queue& queue, std::shared_ptr<Graph>& graph);

// The rest need it. Nothing if the operations are not captured, and so should run.
std::optional<Status> TryCapture(Runtime& runtime, const CallSite& call,
                                 const std::shared_ptr<Queue>& queue,
                                 std::vector<Operation>& operations);
// For a call that cannot be captured: fails, and spoils the capture, if one is in the way.
Status RefuseInCapture(Runtime& runtime, const Queue& queue);
void ExtendCaptureTail(Queue& queue, const std::vector<GraphNode*>& nodes);
void AbortCapture(Runtime& runtime, Queue& queue);

}  // namespace devsan
