#include "runtime/calls/graphs/nodes.h"

#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "runtime/calls/memory_pools.h"
#include "runtime/calls/operations/conditions.h"
#include "runtime/calls/operations/graph_memory.h"
#include "runtime/calls/session.h"
#include "runtime/calls/streams.h"

namespace devsan::calls {
namespace {

bool IsOneRow(const Operations& copy) {
  const Region& to = std::get<Copy>(copy.front()).to;
  return copy.size() == 1 && to.height == 1 && to.width != 0;
}

}  // namespace

Status AddNode(Call& call, GraphNode** result, Handle handle, NodeList after, size_t count,
               Operations operations) {
  std::shared_ptr<Graph> graph;
  std::vector<GraphNode*> dependencies;
  DEVSAN_TRY(NeedPointer(result));
  DEVSAN_TRY(FindGraph(handle, graph));
  DEVSAN_TRY(FindNodes(*graph, after, count, dependencies));
  return Give(result, &graph->Add(call.site(), std::move(operations), std::move(dependencies)));
}

Status ChangeNode(Call& call, GraphNode* node, Operations operations) {
  DEVSAN_TRY(CheckNode(node));
  if (node->operations.front().index() != operations.front().index()) {
    return InvalidValue("the node is of another type");
  }
  if (node->Is<AllocateInGraph, FreeInGraph>()) {
    return {Code::kNotSupported, "an allocation or free node cannot be changed"};
  }
  node->pieces.clear();
  // These are the node's attributes, and not among its parameters.
  if (auto* launch = std::get_if<KernelLaunch>(&operations.front())) {
    auto& old = std::get<KernelLaunch>(node->operations.front());
    launch->cooperative = old.cooperative;
    launch->cluster = old.cluster;
    old = *launch;  // A copy, so that pointers from GetKernelNode still lead to the parameters.
  } else {
    node->operations = std::move(operations);
  }
  node->call = call.site();
  return {};
}

Status ChangeInstanceNode(Call& call, Handle instance, GraphNode* node, Operations operations) {
  DEVSAN_TRY(FindInstanceNode(instance, node));
  if (!UsesHip() && node->Is<Copy>() && std::holds_alternative<Copy>(operations.front()) &&
      !(IsOneRow(node->operations) && IsOneRow(operations))) {
    return InvalidValue("an executable graph can change only a copy of one row, to another such");
  }
  return ChangeNode(call, node, std::move(operations));
}

Status DescribeNothing(Call& /*call*/, Operations& operations) {
  operations.emplace_back();
  return {};
}

Status DescribeChild(Call& /*call*/, Operations& operations, Handle child) {
  DEVSAN_TRY(NeedCopyable(child, "be copied into another"));
  return DescribeMovedChild(operations, child);
}

Status DescribeMovedChild(Operations& operations, Handle child) {
  std::shared_ptr<Graph> clone;
  DEVSAN_TRY(CloneOf(child, "the child graph", clone));
  operations.emplace_back(clone);
  return {};
}

Status DescribeRecord(Call& /*call*/, Operations& operations, Handle event) {
  return FindEvent(event, std::get<RecordEvent>(operations.emplace_back(RecordEvent())).event);
}

Status DescribeAwait(Call& /*call*/, Operations& operations, Handle event) {
  return FindEvent(event, std::get<AwaitEvent>(operations.emplace_back(AwaitEvent())).event);
}

Status DescribeAllocation(Call& call, Operations& operations, GraphAllocation* node) {
  Device* device = nullptr;
  DEVSAN_TRY(NeedPointer(node));
  DEVSAN_TRY(FindLocation(call, node->properties.location, device));
  if (node->grant_count != 0) DEVSAN_TRY(NeedPointer(node->grants));
  DeviceSet peers = 0;
  for (const AccessGrant& grant : std::span(node->grants, node->grant_count)) {
    Device* user = nullptr;
    DEVSAN_TRY(FindUser(call, *device, grant, user));
    if (grant.rights != AccessGrant::Rights::kNone) peers |= OnlyDevice(user->index());
  }
  AllocateInGraph allocate;
  DEVSAN_TRY(PlanAllocation(call.runtime(), *device, node->size, peers, allocate));
  node->address = allocate.memory->address;
  operations.emplace_back(std::move(allocate));
  return {};
}

Status DescribeFree(Call& call, Operations& operations, Address address) {
  FreeInGraph free;
  DEVSAN_TRY(NeedPointer(PointerTo(address)));
  DEVSAN_TRY(PlanFree(call.runtime(), address, free));
  operations.emplace_back(free);
  return {};
}

Status CreateCondition(Call& call, uint64_t* result, Handle handle, unsigned value,
                       unsigned flags) {
  std::shared_ptr<Graph> graph;
  uint64_t condition = 0;
  DEVSAN_TRY(NeedFlags(flags, 1));
  DEVSAN_TRY(FindGraph(handle, graph));
  DEVSAN_TRY(AddCondition(call.runtime(), call.site(), call.device(), *graph,
                          flags != 0 ? std::optional(value) : std::nullopt, condition));
  return Give(result, condition);
}

Status DescribeBranch(Call& call, Operations& operations, uint64_t condition, unsigned kind,
                      unsigned count, Handle*& handles) {
  constexpr std::array<unsigned, 3> kMostBodies = {2, 1, 1 << 16};
  if (kind >= kMostBodies.size()) return InvalidValue("no such type of conditional node");
  if (count == 0 || count > kMostBodies[kind])
    return InvalidValue("this type of node cannot have that many bodies");
  Branch branch{.kind = static_cast<Branch::Kind>(kind)};
  DEVSAN_TRY(FindCondition(call.runtime(), condition, branch.condition));
  // The array of handles must last as long as the node, so each body keeps it.
  struct Bodies {
    std::vector<Graph> graphs;
    std::vector<Handle> handles;
  };
  const auto bodies = std::make_shared<Bodies>(std::vector<Graph>(count));
  for (Graph& body : bodies->graphs) {
    bodies->handles.push_back(AddGraph(branch.bodies.emplace_back(bodies, &body)));
  }
  handles = bodies->handles.data();
  operations.emplace_back(std::move(branch));
  return {};
}

}  // namespace devsan::calls
