// Capturing a stream into a graph.
#include "runtime/api/graphs.h"
#include "runtime/api/session.h"
#include "runtime/core/capture.h"

namespace devsan::api {
namespace {

// The modes differ only in which unsafe calls they forbid, and we forbid none of those.
thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;

struct CaptureInfo {
  cudaStreamCaptureStatus* status;
  unsigned long long* id = nullptr;
  cudaGraph_t* graph = nullptr;
  const cudaGraphNode_t** dependencies = nullptr;
  const cudaGraphEdgeData** edge_data = nullptr;
  size_t* count = nullptr;
};

Status GetInfo(Call& call, cudaStream_t stream, const CaptureInfo& info) {
  std::shared_ptr<Queue> queue;
  DEVSAN_TRY(call.FindQueue(stream, queue));
  const Runtime::Lock lock = call.runtime().Enter();
  const Capture* capture = queue->capture.get();
  if (capture == nullptr) return Give(info.status, cudaStreamCaptureStatusNone);
  if (capture->invalidated) return Give(info.status, cudaStreamCaptureStatusInvalidated);
  if (info.id != nullptr) *info.id = capture->id;
  if (info.graph != nullptr) *info.graph = AddGraph(capture->graph);
  if (info.dependencies != nullptr) {
    *info.dependencies = reinterpret_cast<const cudaGraphNode_t*>(queue->capture_tail.data());
  }
  if (info.edge_data != nullptr) *info.edge_data = nullptr;
  if (info.count != nullptr) *info.count = queue->capture_tail.size();
  return Give(info.status, cudaStreamCaptureStatusActive);
}

Status UpdateTail(Call& call, cudaStream_t stream, const cudaGraphNode_t* handles, size_t count,
                  unsigned flags) {
  std::shared_ptr<Queue> queue;
  DEVSAN_TRY(call.FindQueue(stream, queue));
  const Runtime::Lock lock = call.runtime().Enter();
  if (!queue->capture) return {Code::kIllegalState, "the stream is not being captured"};
  std::vector<GraphNode*> nodes;
  DEVSAN_TRY(FindNodes(*queue->capture->graph, handles, count, nodes));
  if (flags == cudaStreamSetCaptureDependencies) queue->capture_tail.clear();
  ExtendCaptureTail(*queue, nodes);
  return {};
}

}  // namespace

extern "C" {

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  return Serve([&](Call& call) {
    std::shared_ptr<Queue> queue;
    DEVSAN_TRY(call.FindQueue(stream, queue));
    return BeginCapture(call.runtime(), queue, std::make_shared<Graph>(), {});
  });
}

cudaError_t cudaStreamBeginCaptureToGraph(cudaStream_t stream, cudaGraph_t handle,
                                          const cudaGraphNode_t* dependencies,
                                          const cudaGraphEdgeData* /*data*/, size_t count,
                                          cudaStreamCaptureMode /*mode*/) {
  return Serve([&](Call& call) {
    std::shared_ptr<Queue> queue;
    std::shared_ptr<Graph> graph;
    std::vector<GraphNode*> nodes;
    DEVSAN_TRY(call.FindQueue(stream, queue));
    DEVSAN_TRY(FindGraph(handle, graph));
    DEVSAN_TRY(FindNodes(*graph, dependencies, count, nodes));
    return BeginCapture(call.runtime(), queue, graph, nodes);
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* result) {
  return Serve([&](Call& call) {
    std::shared_ptr<Queue> queue;
    std::shared_ptr<Graph> graph;
    DEVSAN_TRY(call.FindQueue(stream, queue));
    Status status = EndCapture(call.runtime(), *queue, graph);
    if (result != nullptr) *result = graph ? AddGraph(graph) : nullptr;
    return status;
  });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return Serve([&](Call&) {
    DEVSAN_TRY(NeedPointer(mode));
    std::swap(*mode, capture_mode);
    return Status();
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return Serve([&](Call& call) { return GetInfo(call, stream, {status}); });
}

cudaError_t cudaStreamGetCaptureInfo_v3(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                        unsigned long long* id, cudaGraph_t* graph,
                                        const cudaGraphNode_t** dependencies,
                                        const cudaGraphEdgeData** data, size_t* count) {
  return Serve([&](Call& call) {
    return GetInfo(call, stream, {status, id, graph, dependencies, data, count});
  });
}

cudaError_t cudaStreamGetCaptureInfo_v2(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                        unsigned long long* id, cudaGraph_t* graph,
                                        const cudaGraphNode_t** dependencies, size_t* count) {
  return cudaStreamGetCaptureInfo_v3(stream, status, id, graph, dependencies, nullptr, count);
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** dependencies,
                                     const cudaGraphEdgeData** data, size_t* count) {
  return Serve([&](Call& call) {
    if (UsesCuda12()) return GetInfo(call, stream, {status, id});
    return GetInfo(call, stream, {status, id, graph, dependencies, data, count});
  });
}

cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t stream, cudaGraphNode_t* nodes,
                                                const cudaGraphEdgeData* data, size_t count,
                                                unsigned flags) {
  return Serve([&](Call& call) {
    // CUDA 12 has no edge data, so the rest come one parameter earlier.
    if (UsesCuda12()) return UpdateTail(call, stream, nodes, AddressOf(data), count);
    return UpdateTail(call, stream, nodes, count, flags);
  });
}

}  // extern "C"
}  // namespace devsan::api
