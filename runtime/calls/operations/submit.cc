#include "runtime/calls/operations/submit.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <variant>

#include "runtime/calls/operations/captured_pieces.h"
#include "runtime/calls/operations/conditions.h"
#include "runtime/calls/operations/graph_memory.h"
#include "runtime/calls/operations/launches.h"
#include "runtime/calls/operations/lifetimes.h"
#include "runtime/calls/operations/queues.h"
#include "runtime/calls/operations/transfers.h"
#include "runtime/calls/operations/trusted.h"
#include "runtime/calls/operations/waits.h"
#include "runtime/checks/overlaps.h"

namespace devsan {
namespace {

Status Run(Runtime& runtime, const CallSite& call, const std::shared_ptr<Queue>& queue,
           const std::vector<Operation>& operations, Pace pace);

// Runs each chain of nodes on a stream of its own, so that only the edges give order, and a missing
// edge shows as a stream race.
class GraphRun {
 public:
  GraphRun(Runtime& runtime, const Graph& graph, const std::shared_ptr<Queue>& queue)
      : runtime_(runtime), graph_(graph), spare_(runtime, queue), chains_{{queue, nullptr}} {}

  Status Enqueue() {
    DEVSAN_TRY(AssignChains());
    const std::shared_ptr<Queue>& main = chains_.front().queue;
    const auto others = std::span(chains_).subspan(1);
    std::shared_ptr<Event> start;
    if (!others.empty()) DEVSAN_TRY(RecordPoint(runtime_, main, start));
    for (const Chain& chain : others)
      DEVSAN_TRY(devsan::Enqueue(runtime_, chain.queue, AwaitEvent{start}));
    for (const std::unique_ptr<GraphNode>& node : graph_.nodes) DEVSAN_TRY(EnqueueNode(*node));
    for (const Chain& chain : others) DEVSAN_TRY(OrderQueues(runtime_, chain.queue, main));
    return {};
  }

 private:
  struct Chain {
    std::shared_ptr<Queue> queue;
    const GraphNode* last;
  };
  struct Place {
    size_t chain = 0;
    bool awaited_elsewhere = false;
    std::shared_ptr<Event> done{};
  };

  Status AssignChains() {
    for (const std::unique_ptr<GraphNode>& node : graph_.nodes) {
      const auto continues = [&](const Chain& chain) {
        return chain.last == nullptr || std::ranges::count(node->dependencies, chain.last) != 0;
      };
      size_t chain = std::ranges::find_if(chains_, continues) - chains_.begin();
      if (chain == SpareQueues::kMax) chain = places_.size() % SpareQueues::kMax;
      if (chain == chains_.size()) DEVSAN_TRY(spare_.Take(chains_.emplace_back().queue));
      chains_[chain].last = node.get();
      places_[node.get()].chain = chain;
      for (const GraphNode* earlier : node->dependencies) {
        places_[earlier].awaited_elsewhere |= places_[earlier].chain != chain;
      }
    }
    return {};
  }

  Status EnqueueNode(const GraphNode& node) {
    Place& place = places_[&node];
    const std::shared_ptr<Queue>& queue = chains_[place.chain].queue;
    for (const GraphNode* earlier : node.dependencies) {
      if (places_[earlier].chain == place.chain) continue;
      DEVSAN_TRY(devsan::Enqueue(runtime_, queue, AwaitEvent{places_[earlier].done}));
    }
    if (node.enabled) {
      FindPiecesAgain(runtime_, node);
      DEVSAN_TRY(Run(runtime_, node.call, queue, node.operations, Pace::kGraph));
    }
    return place.awaited_elsewhere ? RecordPoint(runtime_, queue, place.done) : Status();
  }

  Runtime& runtime_;
  const Graph& graph_;
  SpareQueues spare_;
  std::vector<Chain> chains_;
  std::unordered_map<const GraphNode*, Place> places_;
};

// Children start once their parent has ended, as a GPU may also have it. Each child's descendants
// come before the next child. Chains of launches can be long, so this does not recurse.
Status EnqueueDescendants(Runtime& runtime, CallSite call, std::shared_ptr<Queue> queue,
                          std::shared_ptr<KernelCalls> parent) {
  Device& device = *queue->device;
  SpareQueues spares(runtime, queue);
  std::vector<ChildStep> stack;
  while (true) {
    if (parent) {
      Runtime::Lock lock = runtime.Enter();
      const Status drained = Drain(runtime, lock, *queue);
      lock.unlock();
      // The program hears of a kernel's fault from its next call.
      if (!drained.ok()) return device.Health().ok() ? drained : Status();
      std::vector<ChildStep> steps;
      DEVSAN_TRY(std::exchange(parent, nullptr)->TakeWork(queue, spares, steps));
      std::move(steps.rbegin(), steps.rend(), std::back_inserter(stack));
    }
    if (stack.empty()) return {};
    const ChildStep step = std::move(stack.back());
    stack.pop_back();
    queue = step.queue;
    call.function = step.function;
    if (step.follows) {
      static_cast<void>(OrderQueues(runtime, step.follows, queue));
      continue;
    }
    const auto* launch = std::get_if<KernelLaunch>(&step.operation);
    const Status status = launch != nullptr
                              ? Enqueue(runtime, call, queue, *launch, parent)
                              : Submit(runtime, call, queue, {step.operation}, Pace::kGraph);
    if (!status.ok() && step.report_failure) step.report_failure(status);
  }
}

struct Dispatch {
  Status operator()(std::monostate /*nothing*/) const { return {}; }
  Status operator()(const KernelLaunch& launch) const {
    std::shared_ptr<KernelCalls> parent;
    DEVSAN_TRY(Enqueue(runtime, call, queue, launch, parent));
    return parent ? EnqueueDescendants(runtime, call, queue, std::move(parent)) : Status();
  }
  Status operator()(const Copy& copy) const { return Transfer(copy); }
  Status operator()(const Fill& fill) const { return Transfer(fill); }
  Status operator()(const TrustedOperation& trusted) const {
    return Enqueue(runtime, call, queue, trusted, pace);
  }
  Status operator()(const Replay& replay) const { return replay.run(call, queue); }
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

  Status Transfer(const auto& transfer) const {
    DEVSAN_TRY(Enqueue(runtime, call, queue, transfer, pace));
    runtime.reports.CountCopy();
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
  if (const auto overlap = FindOverlap(runtime.allocations, call, operations)) {
    runtime.reports.Report(*overlap);
  }
  return {};
}

using Resources = std::vector<std::shared_ptr<const void>>;

void AddResources(const Graph& graph, Resources& resources) {
  for (const auto& [handle, held] : graph.user_objects) resources.push_back(held.resource);
  for (const std::unique_ptr<GraphNode>& node : graph.nodes) {
    for (const Graph* inner : node->InnerGraphs()) AddResources(*inner, resources);
  }
}

// Keeps the graph's user objects until the queue's present work has ended.
Status KeepUserObjects(Runtime& runtime, const std::shared_ptr<Queue>& queue, const Graph& graph) {
  Resources resources;
  AddResources(graph, resources);
  if (resources.empty()) return {};
  const Runtime::Lock lock = runtime.Enter();
  Moment moment;
  DEVSAN_TRY(runtime.Begin(queue, moment));
  return runtime.End(*queue, {.needs = std::make_shared<Resources>(std::move(resources))});
}

}  // namespace

Status Submit(Runtime& runtime, const CallSite& call, const std::shared_ptr<Queue>& queue,
              std::vector<Operation> operations, Pace pace) {
  Runtime::Lock lock = runtime.Enter();
  if (pace == Pace::kSynchronous) DEVSAN_TRY(runtime.captures.RefuseInCapture(*queue));
  auto pieces = queue->capture ? CapturePieces(runtime, operations) : CapturedPieces();
  if (std::optional<Status> captured = runtime.captures.TryCapture(call, queue, operations)) {
    if (captured->ok() && !pieces.empty()) queue->capture_tail.front()->pieces = std::move(pieces);
    return *captured;
  }
  lock.unlock();
  DEVSAN_TRY(Run(runtime, call, queue, operations, pace));
  const bool blocks = pace != Pace::kGraph && runtime.blocking.Covers(operations.front());
  return blocks ? WaitForQueue(runtime, queue, true) : Status();
}

Status LaunchGraph(Runtime& runtime, const CallSite& call, const std::shared_ptr<Queue>& queue,
                   GraphInstance& instance) {
  Runtime::Lock lock = runtime.Enter();
  DEVSAN_TRY(runtime.captures.RefuseInCapture(*queue));
  lock.unlock();
  if (instance.last_launch) DEVSAN_TRY(Enqueue(runtime, queue, AwaitEvent{instance.last_launch}));
  DEVSAN_TRY(FreeLeftovers(runtime, call, queue, *instance.graph, instance.frees_leftovers));
  DEVSAN_TRY(ResetConditions(runtime, call, queue, *instance.graph));
  DEVSAN_TRY(
      Run(runtime, call, queue, {std::shared_ptr<const Graph>(instance.graph)}, Pace::kGraph));
  DEVSAN_TRY(KeepUserObjects(runtime, queue, *instance.graph));
  DEVSAN_TRY(RecordPoint(runtime, queue, instance.last_launch));
  return runtime.blocking.launches ? WaitForQueue(runtime, queue, true) : Status();
}

}  // namespace devsan
