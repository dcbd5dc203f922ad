// Graphs: their shape, and launching them.
#include "runtime/api/graphs.h"

#include <algorithm>
#include <array>
#include <span>

#include "runtime/api/session.h"
#include "runtime/core/conditions.h"

namespace devsan::api {
namespace {

Handles<Graph>& Graphs() {
  static auto& graphs = *new Handles<Graph>;
  return graphs;
}

Handles<GraphInstance>& Instances() {
  static auto& instances = *new Handles<GraphInstance>;
  return instances;
}

Status FindInstance(cudaGraphExec_t handle, std::shared_ptr<GraphInstance>& instance) {
  instance = Instances().Find(handle);
  return instance ? Status() : InvalidValue("the executable graph was destroyed, or never created");
}

// The bodies of its branches have handles too.
void ForgetHandles(const Graph& graph) {
  for (const std::unique_ptr<GraphNode>& node : graph.nodes) {
    const auto* branch = std::get_if<Branch>(&node->operations.front());
    if (branch == nullptr) continue;
    for (const std::shared_ptr<Graph>& body : branch->bodies) ForgetHandles(*body);
  }
  Graphs().Take(&graph);
}

Status CloneOf(cudaGraph_t handle, std::shared_ptr<Graph>& clone) {
  std::shared_ptr<Graph> graph;
  DEVSAN_TRY(FindGraph(handle, graph));
  clone = graph->Clone();
  return clone ? Status() : InvalidValue("the graph's edges form a cycle");
}

Status Instantiate(cudaGraphExec_t* result, cudaGraph_t graph, unsigned long long flags) {
  if ((flags & cudaGraphInstantiateFlagDeviceLaunch) != 0) {
    Refuse("launching a graph from a kernel is not supported; launch it from the host");
  }
  const auto instance = std::make_shared<GraphInstance>();
  instance->frees_leftovers = (flags & cudaGraphInstantiateFlagAutoFreeOnLaunch) != 0;
  DEVSAN_TRY(NeedPointer(result));
  DEVSAN_TRY(CloneOf(graph, instance->graph));
  return Give(result, Instances().Add(instance));
}

// With no array, it gives the count. Otherwise it fills the array, and gives how much of it.
Status GiveNodes(const std::vector<GraphNode*>& nodes, cudaGraphNode_t* array, size_t* count) {
  DEVSAN_TRY(NeedPointer(count));
  for (size_t i = 0; array != nullptr && i < *count; ++i) {
    array[i] = i < nodes.size() ? HandleOf(nodes[i]) : nullptr;
  }
  *count = array != nullptr ? std::min(*count, nodes.size()) : nodes.size();
  return {};
}

Status ListNodes(cudaGraph_t handle, bool only_roots, cudaGraphNode_t* array, size_t* count) {
  std::shared_ptr<Graph> graph;
  DEVSAN_TRY(FindGraph(handle, graph));
  std::vector<GraphNode*> nodes;
  for (const std::unique_ptr<GraphNode>& node : graph->nodes) {
    if (!only_roots || node->dependencies.empty()) nodes.push_back(node.get());
  }
  return GiveNodes(nodes, array, count);
}

// An edge's data can only let its ends overlap, which we need not allow.
Status ChangeEdges(cudaGraph_t handle, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
                   size_t count, bool add) {
  std::shared_ptr<Graph> graph;
  DEVSAN_TRY(FindGraph(handle, graph));
  if (count != 0 && (from == nullptr || to == nullptr)) return NeedPointer(nullptr);
  for (size_t i = 0; i < count; ++i) {
    std::vector<GraphNode*> ends;
    DEVSAN_TRY(FindNodes(*graph, std::array{from[i], to[i]}.data(), 2, ends));
    const bool existed = std::erase(ends[1]->dependencies, ends[0]) != 0;
    if (add) ends[1]->dependencies.push_back(ends[0]);
    if (add == existed)
      return InvalidValue(add ? "the edge exists already" : "there is no such edge");
  }
  return {};
}

// CUDA 12 has no edge data, so its count comes one parameter earlier.
size_t EdgeCount(const cudaGraphEdgeData* data, size_t count) {
  return UsesCuda12() ? AddressOf(data) : count;
}

cudaGraphNodeType TypeOf(const GraphNode& node) {
  // In the order of Operation's alternatives.
  constexpr std::array<cudaGraphNodeType, std::variant_size_v<Operation>> kTypes = {
      cudaGraphNodeTypeEmpty,     cudaGraphNodeTypeKernel,     cudaGraphNodeTypeMemcpy,
      cudaGraphNodeTypeMemset,    cudaGraphNodeTypeHost,       cudaGraphNodeTypeEventRecord,
      cudaGraphNodeTypeWaitEvent, cudaGraphNodeTypeGraph,      cudaGraphNodeTypeMemAlloc,
      cudaGraphNodeTypeMemFree,   cudaGraphNodeTypeConditional};
  return kTypes[node.operations.front().index()];
}

}  // namespace

cudaGraph_t AddGraph(const std::shared_ptr<Graph>& graph) {
  return static_cast<cudaGraph_t>(Graphs().Add(graph, graph.get()));
}

Status FindGraph(cudaGraph_t handle, std::shared_ptr<Graph>& graph) {
  graph = Graphs().Find(handle);
  return graph ? Status() : InvalidValue("the graph was destroyed, or never created");
}

Status FindNode(cudaGraphNode_t handle, GraphNode*& node) {
  node = reinterpret_cast<GraphNode*>(handle);
  return GraphNode::Exists(node) ? Status()
                                 : InvalidValue("the node was destroyed, or never created");
}

Status FindNodes(const Graph& graph, const cudaGraphNode_t* handles, size_t count,
                 std::vector<GraphNode*>& nodes) {
  if (count != 0) DEVSAN_TRY(NeedPointer(handles));
  for (cudaGraphNode_t handle : std::span(handles, count)) {
    GraphNode* node = nullptr;
    DEVSAN_TRY(FindNode(handle, node));
    if (node->graph != &graph) return InvalidValue("a node belongs to another graph");
    if (std::ranges::count(nodes, node) != 0) return InvalidValue("a node is named twice");
    nodes.push_back(node);
  }
  return {};
}

Status FindInstanceNode(cudaGraphExec_t instance, cudaGraphNode_t original, GraphNode*& node) {
  std::shared_ptr<GraphInstance> found;
  DEVSAN_TRY(FindInstance(instance, found));
  node = found->graph->FindCloneOf(reinterpret_cast<GraphNode*>(original));
  return node != nullptr ? Status()
                         : InvalidValue("the executable graph was not made from this node");
}

extern "C" {

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned flags) {
  return Serve([&](Call&) {
    DEVSAN_TRY(NeedFlags(flags, 0));
    return Give(graph, AddGraph(std::make_shared<Graph>()));
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t handle) {
  return Serve([&](Call&) {
    std::shared_ptr<Graph> graph;
    DEVSAN_TRY(FindGraph(handle, graph));
    ForgetHandles(*graph);
    return Status();
  });
}

cudaError_t cudaGraphClone(cudaGraph_t* result, cudaGraph_t graph) {
  return Serve([&](Call&) {
    std::shared_ptr<Graph> clone;
    DEVSAN_TRY(CloneOf(graph, clone));
    return Give(result, AddGraph(clone));
  });
}

cudaError_t cudaGraphConditionalHandleCreate(cudaGraphConditionalHandle* result, cudaGraph_t handle,
                                             unsigned value, unsigned flags) {
  return Serve([&](Call& call) {
    std::shared_ptr<Graph> graph;
    uint64_t condition = 0;
    DEVSAN_TRY(NeedFlags(flags, cudaGraphCondAssignDefault));
    DEVSAN_TRY(FindGraph(handle, graph));
    DEVSAN_TRY(AddCondition(call.runtime(), call.site(), call.device(), *graph,
                            flags != 0 ? std::optional(value) : std::nullopt, condition));
    return Give(result, condition);
  });
}

cudaError_t cudaGraphNodeFindInClone(cudaGraphNode_t* result, cudaGraphNode_t original,
                                     cudaGraph_t clone) {
  return Serve([&](Call&) {
    std::shared_ptr<Graph> graph;
    DEVSAN_TRY(FindGraph(clone, graph));
    GraphNode* node = graph->FindCloneOf(reinterpret_cast<GraphNode*>(original));
    return node != nullptr ? Give(result, HandleOf(node))
                           : InvalidValue("the graph has no clone of this node");
  });
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return Serve([&](Call&) { return ListNodes(graph, false, nodes, count); });
}

cudaError_t cudaGraphGetRootNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return Serve([&](Call&) { return ListNodes(graph, true, nodes, count); });
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t handle, cudaGraphNodeType* type) {
  return Serve([&](Call&) {
    GraphNode* node = nullptr;
    DEVSAN_TRY(FindNode(handle, node));
    return Give(type, TypeOf(*node));
  });
}

cudaError_t cudaGraphDestroyNode(cudaGraphNode_t handle) {
  return Serve([&](Call&) {
    GraphNode* node = nullptr;
    DEVSAN_TRY(FindNode(handle, node));
    node->graph->Remove(node);
    return Status();
  });
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                     const cudaGraphNode_t* to, const cudaGraphEdgeData* data,
                                     size_t count) {
  return Serve([&](Call&) { return ChangeEdges(graph, from, to, EdgeCount(data, count), true); });
}

cudaError_t cudaGraphRemoveDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                        const cudaGraphNode_t* to, const cudaGraphEdgeData* data,
                                        size_t count) {
  return Serve([&](Call&) { return ChangeEdges(graph, from, to, EdgeCount(data, count), false); });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* result, cudaGraph_t graph,
                                 unsigned long long flags) {
  return Serve([&](Call&) { return Instantiate(result, graph, flags); });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* result, cudaGraph_t graph,
                                          unsigned long long flags) {
  return Serve([&](Call&) { return Instantiate(result, graph, flags); });
}

cudaError_t cudaGraphInstantiateWithParams(cudaGraphExec_t* result, cudaGraph_t graph,
                                           cudaGraphInstantiateParams* parameters) {
  return Serve([&](Call&) {
    DEVSAN_TRY(NeedPointer(parameters));
    Status status = Instantiate(result, graph, parameters->flags);
    parameters->errNode_out = nullptr;
    parameters->result_out = status.ok() ? cudaGraphInstantiateSuccess : cudaGraphInstantiateError;
    return status;
  });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t handle) {
  return Serve([&](Call& call) {
    std::shared_ptr<GraphInstance> instance;
    DEVSAN_TRY(FindInstance(handle, instance));
    if (!call.runtime().IsUnloading()) Instances().Take(handle);
    return Status();
  });
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t handle, cudaGraph_t graph,
                                cudaGraphExecUpdateResultInfo* info) {
  return Serve([&](Call&) {
    std::shared_ptr<GraphInstance> instance;
    std::shared_ptr<Graph> update;
    DEVSAN_TRY(FindInstance(handle, instance));
    DEVSAN_TRY(CloneOf(graph, update));
    const bool updated = instance->graph->UpdateFrom(*update);
    if (info != nullptr) {
      *info = {.result =
                   updated ? cudaGraphExecUpdateSuccess : cudaGraphExecUpdateErrorTopologyChanged};
    }
    return updated ? Status() : Status{Code::kGraphUpdateFailure};
  });
}

cudaError_t cudaGraphNodeSetEnabled(cudaGraphExec_t instance, cudaGraphNode_t original,
                                    unsigned enabled) {
  return Serve([&](Call&) {
    GraphNode* node = nullptr;
    DEVSAN_TRY(FindInstanceNode(instance, original, node));
    node->enabled = enabled != 0;
    return Status();
  });
}

cudaError_t cudaGraphNodeGetEnabled(cudaGraphExec_t instance, cudaGraphNode_t original,
                                    unsigned* enabled) {
  return Serve([&](Call&) {
    GraphNode* node = nullptr;
    DEVSAN_TRY(FindInstanceNode(instance, original, node));
    return Give(enabled, node->enabled);
  });
}

// We keep nothing of a graph on the device.
cudaError_t cudaGraphUpload(cudaGraphExec_t handle, cudaStream_t stream) {
  return Serve([&](Call& call) {
    std::shared_ptr<GraphInstance> instance;
    DEVSAN_TRY(FindInstance(handle, instance));
    return call.Submit(stream, {});
  });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t handle, cudaStream_t stream) {
  return Serve([&](Call& call) {
    std::shared_ptr<GraphInstance> instance;
    std::shared_ptr<Queue> queue;
    call.IsLaunch(nullptr);
    DEVSAN_TRY(FindInstance(handle, instance));
    DEVSAN_TRY(call.FindQueue(stream, queue));
    return LaunchGraph(call.runtime(), call.site(), queue, *instance);
  });
}

}  // extern "C"
}  // namespace devsan::api
