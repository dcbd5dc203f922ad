// Adding nodes to graphs, and changing what they do.
#include <array>
#include <span>

#include "runtime/api/graphs.h"
#include "runtime/api/memory_pools.h"
#include "runtime/api/operations.h"
#include "runtime/api/session.h"
#include "runtime/core/conditions.h"
#include "runtime/core/graph_memory.h"

namespace devsan::api {
namespace {

// Each Describe turns a node's parameters into its operations.
Status Describe(Call& call, const cudaKernelNodeParams* launch, Operations& operations) {
  std::shared_ptr<Queue> queue;
  DEVSAN_TRY(NeedPointer(launch));
  DEVSAN_TRY(call.FindQueue(nullptr, queue));
  return AddLaunch(operations, call, queue, *launch, launch->sharedMemBytes, false);
}

Status Describe(Call& /*call*/, const cudaMemcpy3DParms* copy, Operations& operations) {
  return AddCopy(operations, copy);
}

struct LinearCopy {
  void* to;
  const void* from;
  size_t size;
  cudaMemcpyKind kind;
};

Status Describe(Call& /*call*/, const LinearCopy& copy, Operations& operations) {
  return AddCopy(operations, {AddressOf(copy.to), copy.size}, {AddressOf(copy.from), copy.size},
                 copy.kind);
}

Status Describe(Call& call, const SymbolCopy& copy, Operations& operations) {
  return AddCopy(operations, call, copy);
}

Status Describe(Call& /*call*/, const cudaMemsetParams* fill, Operations& operations) {
  DEVSAN_TRY(NeedPointer(fill));
  const unsigned size = fill->elementSize;
  if (size != 1 && size != 2 && size != 4) return InvalidValue("the element size is not 1, 2 or 4");
  operations.emplace_back(Fill{
      {AddressOf(fill->dst), fill->width * size, fill->height, fill->pitch}, fill->value, size});
  return {};
}

Status Describe(Call& /*call*/, const cudaHostNodeParams* host, Operations& operations) {
  if (host == nullptr || host->fn == nullptr) return InvalidValue("the function is null");
  operations.emplace_back(HostCall{[host = *host] { host.fn(host.userData); }});
  return {};
}

Status Describe(Call& /*call*/, cudaGraph_t child, Operations& operations) {
  std::shared_ptr<Graph> graph;
  DEVSAN_TRY(FindGraph(child, graph));
  const std::shared_ptr<const Graph> clone = graph->Clone();
  if (!clone) return InvalidValue("the child graph's edges form a cycle");
  operations.emplace_back(clone);
  return {};
}

struct EventUse {
  cudaEvent_t event;
  bool records;
};

Status Describe(Call& /*call*/, const EventUse& use, Operations& operations) {
  std::shared_ptr<Event> event;
  DEVSAN_TRY(Call::FindEvent(use.event, event));
  operations.push_back(use.records ? Operation(RecordEvent{event}) : AwaitEvent{event});
  return {};
}

Status Describe(Call& /*call*/, std::monostate /*nothing*/, Operations& operations) {
  operations.emplace_back();
  return {};
}

// It tells the program the address.
template <typename Parameters>
  requires requires(Parameters node) { node.poolProps; }
Status Describe(Call& call, Parameters* node, Operations& operations) {
  Device* device = nullptr;
  DEVSAN_TRY(NeedPointer(node));
  DEVSAN_TRY(FindLocation(call, node->poolProps.location, device));
  if (node->accessDescCount != 0) DEVSAN_TRY(NeedPointer(node->accessDescs));
  DeviceSet peers = 0;
  for (const cudaMemAccessDesc& access : std::span(node->accessDescs, node->accessDescCount)) {
    Device* user = nullptr;
    DEVSAN_TRY(FindUser(call, *device, access, user));
    if (access.flags != cudaMemAccessFlagsProtNone) peers |= OnlyDevice(user->index());
  }
  AllocateInGraph allocate;
  DEVSAN_TRY(PlanAllocation(call.runtime(), *device, node->bytesize, peers, allocate));
  node->dptr = PointerTo(allocate.memory->address);
  operations.emplace_back(std::move(allocate));
  return {};
}

Status Describe(Call& call, const cudaMemFreeNodeParams& node, Operations& operations) {
  FreeInGraph free;
  DEVSAN_TRY(NeedPointer(node.dptr));
  DEVSAN_TRY(PlanFree(call.runtime(), AddressOf(node.dptr), free));
  operations.emplace_back(free);
  return {};
}

// It tells the program the bodies, which are empty so far.
Status Describe(Call& call, cudaConditionalNodeParams& node, Operations& operations) {
  constexpr std::array<std::pair<Branch::Kind, unsigned>, 3> kKindsAndMostBodies = {
      {{Branch::Kind::kIf, 2}, {Branch::Kind::kWhile, 1}, {Branch::Kind::kSwitch, 1 << 16}}};
  if (static_cast<size_t>(node.type) >= kKindsAndMostBodies.size()) {
    return InvalidValue("no such type of conditional node");
  }
  const auto [kind, most_bodies] = kKindsAndMostBodies[node.type];
  if (node.size == 0 || node.size > most_bodies) {
    return InvalidValue("this type of node cannot have that many bodies");
  }
  Branch branch{.kind = kind};
  DEVSAN_TRY(FindCondition(call.runtime(), node.handle, branch.condition));
  // The array of handles must last as long as the node, so each body keeps it.
  struct Bodies {
    std::vector<Graph> graphs;
    std::vector<cudaGraph_t> handles;
  };
  const auto bodies = std::make_shared<Bodies>(std::vector<Graph>(node.size));
  for (Graph& body : bodies->graphs) {
    bodies->handles.push_back(AddGraph(branch.bodies.emplace_back(bodies, &body)));
  }
  node.phGraph_out = bodies->handles.data();
  operations.emplace_back(std::move(branch));
  return {};
}

Status Describe(Call& call, cudaGraphNodeParams* node, Operations& operations) {
  DEVSAN_TRY(NeedPointer(node));
  switch (node->type) {
    case cudaGraphNodeTypeKernel: {
      const cudaKernelNodeParamsV2& kernel = node->kernel;
      const cudaKernelNodeParams launch{kernel.func,           kernel.gridDim,      kernel.blockDim,
                                        kernel.sharedMemBytes, kernel.kernelParams, kernel.extra};
      return Describe(call, &launch, operations);
    }
    case cudaGraphNodeTypeMemcpy:
      return Describe(call, &node->memcpy.copyParams, operations);
    case cudaGraphNodeTypeMemset: {
      const cudaMemsetParamsV2& set = node->memset;
      const cudaMemsetParams fill{set.dst,         set.pitch, set.value,
                                  set.elementSize, set.width, set.height};
      return Describe(call, &fill, operations);
    }
    case cudaGraphNodeTypeHost: {
      const cudaHostNodeParams host{node->host.fn, node->host.userData};
      return Describe(call, &host, operations);
    }
    case cudaGraphNodeTypeGraph:
      return Describe(call, node->graph.graph, operations);
    case cudaGraphNodeTypeEmpty:
      return Describe(call, std::monostate(), operations);
    case cudaGraphNodeTypeWaitEvent:
      return Describe(call, EventUse{node->eventWait.event, false}, operations);
    case cudaGraphNodeTypeEventRecord:
      return Describe(call, EventUse{node->eventRecord.event, true}, operations);
    case cudaGraphNodeTypeMemAlloc:
      return Describe(call, &node->alloc, operations);
    case cudaGraphNodeTypeMemFree:
      return Describe(call, node->free, operations);
    case cudaGraphNodeTypeConditional:
      return Describe(call, node->conditional, operations);
    default:
      Refuse("graph nodes that use external semaphores are not supported");
  }
}

struct Place {
  cudaGraphNode_t* result;
  cudaGraph_t graph;
  const cudaGraphNode_t* dependencies;
  size_t count;
};

Status AddNode(Call& call, const Place& place, Operations operations) {
  std::shared_ptr<Graph> graph;
  std::vector<GraphNode*> dependencies;
  DEVSAN_TRY(NeedPointer(place.result));
  DEVSAN_TRY(FindGraph(place.graph, graph));
  DEVSAN_TRY(FindNodes(*graph, place.dependencies, place.count, dependencies));
  return Give(place.result,
              HandleOf(&graph->Add(call.site(), std::move(operations), std::move(dependencies))));
}

// `instance` is null for a node of a graph itself.
Status ChangeNode(Call& call, const cudaGraphExec_t* instance, cudaGraphNode_t handle,
                  Operations operations) {
  GraphNode* node = nullptr;
  DEVSAN_TRY(instance != nullptr ? FindInstanceNode(*instance, handle, node)
                                 : FindNode(handle, node));
  if (node->operations.front().index() != operations.front().index()) {
    return InvalidValue("the node is of another type");
  }
  // These are the node's attributes, and not among its parameters.
  if (auto* launch = std::get_if<KernelLaunch>(&operations.front())) {
    const auto& old = std::get<KernelLaunch>(node->operations.front());
    launch->cooperative = old.cooperative;
    launch->cluster = old.cluster;
  }
  node->operations = std::move(operations);
  node->call = call.site();
  return {};
}

cudaError_t Add(const Place& place, const auto& parameters,
                const char* function = __builtin_FUNCTION()) {
  const auto add = [&](Call& call) {
    Operations operations;
    DEVSAN_TRY(Describe(call, parameters, operations));
    return AddNode(call, place, std::move(operations));
  };
  return Serve(add, function);
}

cudaError_t Change(const cudaGraphExec_t* instance, cudaGraphNode_t node, const auto& parameters,
                   const char* function = __builtin_FUNCTION()) {
  const auto change = [&](Call& call) {
    Operations operations;
    DEVSAN_TRY(Describe(call, parameters, operations));
    return ChangeNode(call, instance, node, std::move(operations));
  };
  return Serve(change, function);
}

}  // namespace

// The API has three functions for most kinds of node: to add one, and to change it in a graph and
// in an instance. `value` is what Describe takes, and the rest are the kind's own parameters.
#define DEVSAN_NODE_FUNCTIONS(add, set, set_in_instance, value, ...)                               \
  cudaError_t add(cudaGraphNode_t* result, cudaGraph_t graph, const cudaGraphNode_t* dependencies, \
                  size_t count, __VA_ARGS__) {                                                     \
    return Add({result, graph, dependencies, count}, value);                                       \
  }                                                                                                \
  cudaError_t set(cudaGraphNode_t node, __VA_ARGS__) { return Change(nullptr, node, value); }      \
  cudaError_t set_in_instance(cudaGraphExec_t instance, cudaGraphNode_t node, __VA_ARGS__) {       \
    return Change(&instance, node, value);                                                         \
  }

extern "C" {

DEVSAN_NODE_FUNCTIONS(cudaGraphAddKernelNode, cudaGraphKernelNodeSetParams,
                      cudaGraphExecKernelNodeSetParams, launch, const cudaKernelNodeParams* launch)
DEVSAN_NODE_FUNCTIONS(cudaGraphAddMemcpyNode, cudaGraphMemcpyNodeSetParams,
                      cudaGraphExecMemcpyNodeSetParams, copy, const cudaMemcpy3DParms* copy)
DEVSAN_NODE_FUNCTIONS(cudaGraphAddMemcpyNode1D, cudaGraphMemcpyNodeSetParams1D,
                      cudaGraphExecMemcpyNodeSetParams1D, (LinearCopy{to, from, size, kind}),
                      void* to, const void* from, size_t size, cudaMemcpyKind kind)
DEVSAN_NODE_FUNCTIONS(cudaGraphAddMemcpyNodeToSymbol, cudaGraphMemcpyNodeSetParamsToSymbol,
                      cudaGraphExecMemcpyNodeSetParamsToSymbol,
                      (SymbolCopy{true, symbol, from, size, offset, kind}), const void* symbol,
                      const void* from, size_t size, size_t offset, cudaMemcpyKind kind)
DEVSAN_NODE_FUNCTIONS(cudaGraphAddMemcpyNodeFromSymbol, cudaGraphMemcpyNodeSetParamsFromSymbol,
                      cudaGraphExecMemcpyNodeSetParamsFromSymbol,
                      (SymbolCopy{false, symbol, to, size, offset, kind}), void* to,
                      const void* symbol, size_t size, size_t offset, cudaMemcpyKind kind)
DEVSAN_NODE_FUNCTIONS(cudaGraphAddMemsetNode, cudaGraphMemsetNodeSetParams,
                      cudaGraphExecMemsetNodeSetParams, fill, const cudaMemsetParams* fill)
DEVSAN_NODE_FUNCTIONS(cudaGraphAddHostNode, cudaGraphHostNodeSetParams,
                      cudaGraphExecHostNodeSetParams, host, const cudaHostNodeParams* host)
DEVSAN_NODE_FUNCTIONS(cudaGraphAddEventRecordNode, cudaGraphEventRecordNodeSetEvent,
                      cudaGraphExecEventRecordNodeSetEvent, (EventUse{event, true}),
                      cudaEvent_t event)
DEVSAN_NODE_FUNCTIONS(cudaGraphAddEventWaitNode, cudaGraphEventWaitNodeSetEvent,
                      cudaGraphExecEventWaitNodeSetEvent, (EventUse{event, false}),
                      cudaEvent_t event)

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t* result, cudaGraph_t graph,
                                  const cudaGraphNode_t* dependencies, size_t count) {
  return Add({result, graph, dependencies, count}, std::monostate());
}

cudaError_t cudaGraphAddMemAllocNode(cudaGraphNode_t* result, cudaGraph_t graph,
                                     const cudaGraphNode_t* dependencies, size_t count,
                                     cudaMemAllocNodeParams* allocate) {
  return Add({result, graph, dependencies, count}, allocate);
}

cudaError_t cudaGraphAddMemFreeNode(cudaGraphNode_t* result, cudaGraph_t graph,
                                    const cudaGraphNode_t* dependencies, size_t count,
                                    void* pointer) {
  return Add({result, graph, dependencies, count}, cudaMemFreeNodeParams{pointer});
}

cudaError_t cudaGraphAddChildGraphNode(cudaGraphNode_t* result, cudaGraph_t graph,
                                       const cudaGraphNode_t* dependencies, size_t count,
                                       cudaGraph_t child) {
  return Add({result, graph, dependencies, count}, child);
}

cudaError_t cudaGraphExecChildGraphNodeSetParams(cudaGraphExec_t instance, cudaGraphNode_t node,
                                                 cudaGraph_t child) {
  return Change(&instance, node, child);
}

cudaError_t cudaGraphAddNode(cudaGraphNode_t* result, cudaGraph_t graph,
                             const cudaGraphNode_t* dependencies, const cudaGraphEdgeData* data,
                             size_t count, cudaGraphNodeParams* node) {
  if (!UsesCuda12()) return Add({result, graph, dependencies, count}, node);
  // It has no edge data, so the rest come one parameter earlier.
  return Add({result, graph, dependencies, AddressOf(data)},
             static_cast<cudaGraphNodeParams*>(PointerTo(count)));
}

cudaError_t cudaGraphNodeSetParams(cudaGraphNode_t node, cudaGraphNodeParams* parameters) {
  return Change(nullptr, node, parameters);
}

cudaError_t cudaGraphExecNodeSetParams(cudaGraphExec_t instance, cudaGraphNode_t node,
                                       cudaGraphNodeParams* parameters) {
  return Change(&instance, node, parameters);
}

}  // extern "C"
}  // namespace devsan::api
