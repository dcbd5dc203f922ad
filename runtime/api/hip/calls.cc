// HIP's functions for memory, launches and graphs whose parameters are not those of CUDA's.
#include <algorithm>

#include "runtime/api/call.h"
#include "runtime/api/dialect.h"
#include "runtime/core/memory_calls.h"

namespace devsan::api {

struct HipPointerAttributes {
  int type;
  int device;
  void* device_pointer;
  void* host_pointer;
  int is_managed;
  unsigned flags;
};

struct HipFunctionAttributes {
  int binary_version;
  int cache_mode;
  size_t constant_size;
  size_t local_size;
  int max_dynamic_shared_size;
  int max_threads;
  int registers;
  int carveout;
  int ptx_version;
  size_t shared_size;
};

struct HipKernelNode {
  dim3 block;
  void** extra;
  void* function;
  dim3 grid;
  void** arguments;
  unsigned shared_size;
};

struct HipMemsetNode {
  void* to;
  unsigned element_size;
  size_t height;
  size_t pitch;
  unsigned value;
  size_t width;
};

namespace {

// Holds a converted struct until the end of the full expression. Null stays null.
template <typename T>
struct Converted {
  const T* get() const { return value ? &*value : nullptr; }
  std::optional<T> value;
};

Converted<cudaKernelNodeParams> Convert(const HipKernelNode* node) {
  if (node == nullptr) return {};
  return {
      {{node->function, node->grid, node->block, node->shared_size, node->arguments, node->extra}}};
}

Converted<cudaMemsetParams> Convert(const HipMemsetNode* node) {
  if (node == nullptr) return {};
  return {{{node->to, node->pitch, node->value, node->element_size, node->width, node->height}}};
}

cudaError_t FillElements(void* to, uint32_t value, unsigned size, size_t count, cudaStream_t stream,
                         const char* function = __builtin_FUNCTION()) {
  return Serve(
      [&](Call& call) {
        if (count > SIZE_MAX / size) return InvalidValue("the size does not fit in 64 bits");
        if (count == 0) return call.Submit(stream, {});
        return call.Submit(stream, {Fill{{AddressOf(to), count * size}, value, size}});
      },
      function);
}

cudaMemLocation LocationOf(int device) {
  return {device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice, device};
}

}  // namespace

extern "C" {

// Memory

// Its other flags choose how the GPU caches the memory.
cudaError_t hipHostMalloc(void** pointer, size_t size, unsigned flags) {
  constexpr unsigned kCachingFlags = 0xe0000000;
  return DEVSAN_AS_HIP(cudaHostAlloc, pointer, size, flags & ~kCachingFlags);
}

cudaError_t hipMemPrefetchAsync(const void* pointer, size_t size, int device, cudaStream_t stream) {
  return DEVSAN_AS_HIP(cudaMemPrefetchAsync, pointer, size, LocationOf(device), 0, stream);
}

cudaError_t hipMemAdvise(const void* pointer, size_t size, cudaMemoryAdvise advice, int device) {
  return DEVSAN_AS_HIP(cudaMemAdvise, pointer, size, advice, LocationOf(device));
}

cudaError_t hipPointerGetAttributesR0600(HipPointerAttributes* result, const void* pointer) {
  cudaPointerAttributes found{};
  CallAs("hipPointerGetAttributes");
  const cudaError_t error = cudaPointerGetAttributes(result != nullptr ? &found : nullptr, pointer);
  if (error != cudaSuccess || result == nullptr) return error;
  *result = {found.type,
             found.device,
             found.devicePointer,
             found.hostPointer,
             found.type == cudaMemoryTypeManaged ? 1 : 0,
             0};
  return error;
}

// ROCm 5 has the types host and device alone, and fails for other memory. Programs expect that.
cudaError_t hipPointerGetAttributes(HipPointerAttributes* result, const void* pointer) {
  if (const cudaError_t error = hipPointerGetAttributesR0600(result, pointer)) return error;
  if (result->type == cudaMemoryTypeUnregistered) return LastError() = cudaErrorInvalidValue;
  result->type = result->type == cudaMemoryTypeDevice ? 1 : 0;
  return cudaSuccess;
}

cudaError_t hipMemGetAddressRange(void** begin, size_t* size, void* pointer) {
  return Serve([&](Call& call) {
    const Runtime::Lock lock = call.runtime().Enter();
    const auto found = FindAllocation(call.runtime(), call.device(), AddressOf(pointer), false);
    if (!found || found->IsFreed()) return Status{Code::kSymbolNotFound, "no allocation is there"};
    if (begin != nullptr) *begin = PointerTo(found->begin);
    if (size != nullptr) *size = found->size;
    return Status();
  });
}

cudaError_t hipMemcpyWithStream(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                                cudaStream_t stream) {
  const cudaError_t error = DEVSAN_AS_HIP(cudaMemcpyAsync, to, from, size, kind, stream);
  return error != cudaSuccess ? error : DEVSAN_AS_HIP(cudaStreamSynchronize, stream);
}

#define DEVSAN_DIRECTED_COPY(name, kind)                                                       \
  cudaError_t hipMemcpy##name(void* to, void* from, size_t size) {                             \
    return DEVSAN_AS_HIP(cudaMemcpy, to, from, size, kind);                                    \
  }                                                                                            \
  cudaError_t hipMemcpy##name##Async(void* to, void* from, size_t size, cudaStream_t stream) { \
    return DEVSAN_AS_HIP(cudaMemcpyAsync, to, from, size, kind, stream);                       \
  }
DEVSAN_DIRECTED_COPY(HtoD, cudaMemcpyHostToDevice)
DEVSAN_DIRECTED_COPY(DtoH, cudaMemcpyDeviceToHost)
DEVSAN_DIRECTED_COPY(DtoD, cudaMemcpyDeviceToDevice)

#define DEVSAN_FILL(bits)                                                           \
  cudaError_t hipMemsetD##bits(void* to, uint##bits##_t value, size_t count) {      \
    return FillElements(to, value, sizeof value, count, nullptr);                   \
  }                                                                                 \
  cudaError_t hipMemsetD##bits##Async(void* to, uint##bits##_t value, size_t count, \
                                      cudaStream_t stream) {                        \
    return FillElements(to, value, sizeof value, count, stream);                    \
  }
DEVSAN_FILL(8)
DEVSAN_FILL(16)
DEVSAN_FILL(32)

// Its other flags choose how far the event flushes caches.
cudaError_t hipEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  constexpr unsigned kFlushingFlags = 0xe0000000;
  return DEVSAN_AS_HIP(cudaEventCreateWithFlags, event, flags & ~kFlushingFlags);
}

// Launches

cudaError_t hipLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                       unsigned shared_size, cudaStream_t stream) {
  return DEVSAN_AS_HIP(cudaLaunchCooperativeKernel, kernel, grid, block, arguments, shared_size,
                       stream);
}

// Its one flag allows an overlap that we need not take.
cudaError_t hipExtLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                               size_t shared_size, cudaStream_t stream, cudaEvent_t start,
                               cudaEvent_t stop, int /*flags*/) {
  cudaError_t error =
      start != nullptr ? DEVSAN_AS_HIP(cudaEventRecord, start, stream) : cudaSuccess;
  if (error != cudaSuccess) return error;
  error = DEVSAN_AS_HIP(cudaLaunchKernel, kernel, grid, block, arguments, shared_size, stream);
  return error != cudaSuccess || stop == nullptr ? error
                                                 : DEVSAN_AS_HIP(cudaEventRecord, stop, stream);
}

cudaError_t hipFuncGetAttributes(HipFunctionAttributes* result, const void* kernel) {
  cudaFuncAttributes found{};
  const cudaError_t error =
      DEVSAN_AS_HIP(cudaFuncGetAttributes, result != nullptr ? &found : nullptr, kernel);
  if (error != cudaSuccess || result == nullptr) return error;
  *result = {found.binaryVersion,
             0,
             found.constSizeBytes,
             found.localSizeBytes,
             found.maxDynamicSharedSizeBytes,
             found.maxThreadsPerBlock,
             found.numRegs,
             0,
             found.ptxVersion,
             found.sharedSizeBytes};
  return error;
}

cudaError_t hipOccupancyMaxPotentialBlockSize(int* blocks, int* threads, const void* kernel,
                                              size_t shared_size, int most_threads) {
  int wavefront = 0;
  int processors = 0;
  int limit = 0;
  cudaError_t error = Serve([&](Call& call) {
    Backend& device = call.device().backend();
    wavefront = device.Attribute(cudaDevAttrWarpSize).value_or(1);
    processors = static_cast<int>(call.device().limits().multiprocessors);
    limit = static_cast<int>(call.device().limits().block_threads);
    DEVSAN_TRY(Give(blocks, 0));
    return Give(threads, 0);
  });
  for (int size = most_threads > 0 ? std::min(most_threads, limit) : limit;
       size > 0 && error == cudaSuccess; size = (size - 1) / wavefront * wavefront) {
    int resident = 0;
    error = DEVSAN_AS_HIP(cudaOccupancyMaxActiveBlocksPerMultiprocessor, &resident, kernel, size,
                          shared_size);
    if (resident * processors * size <= *blocks * *threads) continue;
    *blocks = resident * processors;
    *threads = size;
  }
  return error;
}

// Graphs

#define DEVSAN_NODE_FUNCTIONS(kind, Type)                                                         \
  cudaError_t hipGraphAdd##kind##Node(cudaGraphNode_t* result, cudaGraph_t graph,                 \
                                      const cudaGraphNode_t* after, size_t count,                 \
                                      const Type* node) {                                         \
    return DEVSAN_AS_HIP(cudaGraphAdd##kind##Node, result, graph, after, count,                   \
                         Convert(node).get());                                                    \
  }                                                                                               \
  cudaError_t hipGraph##kind##NodeSetParams(cudaGraphNode_t handle, const Type* node) {           \
    return DEVSAN_AS_HIP(cudaGraph##kind##NodeSetParams, handle, Convert(node).get());            \
  }                                                                                               \
  cudaError_t hipGraphExec##kind##NodeSetParams(cudaGraphExec_t instance, cudaGraphNode_t handle, \
                                                const Type* node) {                               \
    return DEVSAN_AS_HIP(cudaGraphExec##kind##NodeSetParams, instance, handle,                    \
                         Convert(node).get());                                                    \
  }
DEVSAN_NODE_FUNCTIONS(Kernel, HipKernelNode)
DEVSAN_NODE_FUNCTIONS(Memset, HipMemsetNode)

cudaError_t hipGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                    const cudaGraphNode_t* to, size_t count) {
  return DEVSAN_AS_HIP(cudaGraphAddDependencies, graph, from, to, nullptr, count);
}

cudaError_t hipGraphRemoveDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                       const cudaGraphNode_t* to, size_t count) {
  return DEVSAN_AS_HIP(cudaGraphRemoveDependencies, graph, from, to, nullptr, count);
}

cudaError_t hipGraphInstantiate(cudaGraphExec_t* result, cudaGraph_t graph,
                                cudaGraphNode_t* /*failed*/, char* /*log*/, size_t /*log_size*/) {
  return DEVSAN_AS_HIP(cudaGraphInstantiate, result, graph, 0);
}

cudaError_t hipGraphExecUpdate(cudaGraphExec_t instance, cudaGraph_t graph, cudaGraphNode_t* failed,
                               cudaGraphExecUpdateResult* result) {
  cudaGraphExecUpdateResultInfo info{};
  const cudaError_t error = DEVSAN_AS_HIP(cudaGraphExecUpdate, instance, graph, &info);
  if (failed != nullptr) *failed = info.errorNode;
  if (result != nullptr) *result = info.result;
  return error;
}

cudaError_t hipStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                    unsigned long long* id) {  // NOLINT(google-runtime-int)
  return DEVSAN_AS_HIP(cudaStreamGetCaptureInfo, stream, status, id);
}

cudaError_t hipStreamUpdateCaptureDependencies(cudaStream_t stream, cudaGraphNode_t* nodes,
                                               size_t count, unsigned flags) {
  return DEVSAN_AS_HIP(cudaStreamUpdateCaptureDependencies, stream, nodes, nullptr, count, flags);
}

}  // extern "C"
}  // namespace devsan::api
