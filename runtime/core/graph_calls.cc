#include "runtime/core/graph_calls.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "runtime/core/capture.h"
#include "runtime/core/conditions.h"
#include "runtime/core/graph_memory.h"
#include "runtime/core/lanes.h"
#include "runtime/core/launch_calls.h"
#include "runtime/core/memory_calls.h"
#include "runtime/core/stream_calls.h"
#include "runtime/core/transfer_calls.h"

namespace devsan {
namespace {

Status Run(Runtime& runtime, const CallSite& call, const std::shared_ptr<Queue>& queue,
           const std::vector<Operation>& operations, Pace pace);

Status Record(Runtime& runtime, const std::shared_ptr<Queue>& queue,
              std::shared_ptr<Event>& event) {
  event = std::make_shared<Event>(Event{.device = queue->device, .timed = false});
  return Enqueue(runtime, queue, RecordEvent{event});
}

// Runs each chain of nodes on a stream of its own, so that only the edges give order, and a missing
// edge shows as a stream race.
class GraphRun {
 public:
  GraphRun(Runtime& runtime, const Graph& graph, const std::shared_ptr<Queue>& queue)
      : runtime_(runtime), graph_(graph), spare_(runtime, queue), lanes_{{queue, nullptr}} {}

  Status Enqueue() {
    DEVSAN_TRY(AssignLanes());
    const std::shared_ptr<Queue>& main = lanes_.front().queue;
    std::shared_ptr<Event> start;
    if (lanes_.size() > 1) DEVSAN_TRY(Record(runtime_, main, start));
    for (size_t lane = 1; lane < lanes_.size(); ++lane) {
      DEVSAN_TRY(devsan::Enqueue(runtime_, lanes_[lane].queue, AwaitEvent{start}));
    }
    for (const std::unique_ptr<GraphNode>& node : graph_.nodes) DEVSAN_TRY(EnqueueNode(*node));
    for (size_t lane = 1; lane < lanes_.size(); ++lane) {
      std::shared_ptr<Event> end;
      DEVSAN_TRY(Record(runtime_, lanes_[lane].queue, end));
      DEVSAN_TRY(devsan::Enqueue(runtime_, main, AwaitEvent{end}));
    }
    return {};
  }

 private:
  struct Lane {
    std::shared_ptr<Queue> queue;
    const GraphNode* last;
  };
  struct Place {
    size_t lane = 0;
    bool awaited_elsewhere = false;
    std::shared_ptr<Event> done{};
  };

  Status AssignLanes() {
    for (const std::unique_ptr<GraphNode>& node : graph_.nodes) {
      const auto continues = [&](const Lane& lane) {
        return lane.last == nullptr || std::ranges::count(node->dependencies, lane.last) != 0;
      };
      size_t lane = std::ranges::find_if(lanes_, continues) - lanes_.begin();
      if (lane == Lanes::kMax) lane = places_.size() % Lanes::kMax;
      if (lane == lanes_.size()) DEVSAN_TRY(spare_.Take(lanes_.emplace_back().queue));
      lanes_[lane].last = node.get();
      places_[node.get()].lane = lane;
      for (const GraphNode* earlier : node->dependencies) {
        places_[earlier].awaited_elsewhere |= places_[earlier].lane != lane;
      }
    }
    return {};
  }

  Status EnqueueNode(const GraphNode& node) {
    Place& place = places_[&node];
    const std::shared_ptr<Queue>& queue = lanes_[place.lane].queue;
    for (const GraphNode* earlier : node.dependencies) {
      if (places_[earlier].lane == place.lane) continue;
      DEVSAN_TRY(devsan::Enqueue(runtime_, queue, AwaitEvent{places_[earlier].done}));
    }
    if (node.enabled) DEVSAN_TRY(Run(runtime_, node.call, queue, node.operations, Pace::kGraph));
    return place.awaited_elsewhere ? Record(runtime_, queue, place.done) : Status();
  }

  Runtime& runtime_;
  const Graph& graph_;
  Lanes spare_;
  std::vector<Lane> lanes_;
  std::unordered_map<const GraphNode*, Place> places_;
};

struct Dispatch {
  Status operator()(std::monostate /*nothing*/) const { return {}; }
  Status operator()(const KernelLaunch& launch) const {
    return Enqueue(runtime, call, queue, launch);
  }
  Status operator()(const Copy& copy) const { return Enqueue(runtime, call, queue, copy, pace); }
  Status operator()(const Fill& fill) const { return Enqueue(runtime, call, queue, fill, pace); }
  Status operator()(const HostCall& host) const { return Enqueue(runtime, queue, host); }
  Status operator()(const RecordEvent& record) const { return Enqueue(runtime, queue, record); }
  Status operator()(const AwaitEvent& await) const { return Enqueue(runtime, queue, await); }
  Status operator()(const std::shared_ptr<const Graph>& graph) const {
    return GraphRun(runtime, *graph, queue).Enqueue();
  }
  Status operator()(const AllocateInGraph& allocate) const {
    return Enqueue(runtime, call, queue, allocate);
  }
  Status operator()(const FreeInGraph& free) const {
    return FreeOnStream(runtime, call, queue, free.address);
  }
  // What comes next depends on the device, so the host waits for it.
  Status operator()(const Branch& branch) const {
    for (bool again = true; again; again = branch.kind == Branch::Kind::kWhile) {
      uint32_t choice = 0;
      DEVSAN_TRY(ReadCondition(runtime, *queue, *branch.condition, choice));
      if (branch.kind != Branch::Kind::kSwitch) choice = choice != 0 ? 0 : 1;
      if (choice >= branch.bodies.size()) break;
      DEVSAN_TRY(GraphRun(runtime, *branch.bodies[choice], queue).Enqueue());
    }
    return {};
  }

  Runtime& runtime;
  const CallSite& call;
  const std::shared_ptr<Queue>& queue;
  Pace pace;
};

Status Run(Runtime& runtime, const CallSite& call, const std::shared_ptr<Queue>& queue,
           const std::vector<Operation>& operations, Pace pace) {
  for (const Operation& operation : operations) {
    DEVSAN_TRY(std::visit(Dispatch{runtime, call, queue, pace}, operation));
  }
  return {};
}

}  // namespace

Status Submit(Runtime& runtime, const CallSite& call, const std::shared_ptr<Queue>& queue,
              std::vector<Operation> operations, Pace pace) {
  Runtime::Lock lock = runtime.Enter();
  if (pace == Pace::kSynchronous) DEVSAN_TRY(RefuseInCapture(runtime, *queue));
  if (std::optional<Status> captured = TryCapture(runtime, call, queue, operations))
    return *captured;
  lock.unlock();
  return Run(runtime, call, queue, operations, pace);
}

Status LaunchGraph(Runtime& runtime, const CallSite& call, const std::shared_ptr<Queue>& queue,
                   GraphInstance& instance) {
  Runtime::Lock lock = runtime.Enter();
  DEVSAN_TRY(RefuseInCapture(runtime, *queue));
  lock.unlock();
  if (instance.last_launch) DEVSAN_TRY(Enqueue(runtime, queue, AwaitEvent{instance.last_launch}));
  DEVSAN_TRY(FreeLeftovers(runtime, call, queue, *instance.graph, instance.frees_leftovers));
  DEVSAN_TRY(ResetConditions(runtime, call, queue, *instance.graph));
  DEVSAN_TRY(
      Run(runtime, call, queue, {std::shared_ptr<const Graph>(instance.graph)}, Pace::kGraph));
  return Record(runtime, queue, instance.last_launch);
}

}  // namespace devsan
