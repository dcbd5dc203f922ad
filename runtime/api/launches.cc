// Launching kernels, and asking about them.
#include <algorithm>
#include <span>

#include "runtime/api/call.h"
#include "runtime/api/operations.h"
#include "runtime/api/session.h"
#include "runtime/core/clusters.h"
#include "runtime/core/launch_calls.h"

namespace devsan::api {
namespace {

Status Launch(Call& call, const void* function, dim3 grid, dim3 block, void** arguments,
              size_t shared_size, cudaStream_t stream, bool cooperative, void** extra = nullptr,
              const Dim3& cluster = {}) {
  call.IsLaunch(TheModules().FindKernel(function));
  std::shared_ptr<Queue> queue;
  DEVSAN_TRY(call.FindQueue(stream, queue));
  if (queue->device != &call.device()) {
    return {Code::kInvalidHandle, "the stream belongs to another device than the current one"};
  }
  Operations operations;
  DEVSAN_TRY(AddLaunch(operations, call, queue,
                       {.func = PointerTo(AddressOf(function)),
                        .gridDim = grid,
                        .blockDim = block,
                        .kernelParams = arguments,
                        .extra = extra},
                       shared_size, cooperative));
  std::get<KernelLaunch>(operations.front()).cluster = cluster;
  return Submit(call.runtime(), call.site(), queue, std::move(operations));
}

Status Inspect(Call& call, const void* function, const Symbol*& kernel,
               const CompiledKernel*& compiled) {
  DEVSAN_TRY(FindKernel(function, kernel));
  return InspectKernel(call.runtime(), *kernel, call.device(), compiled);
}

uint32_t MaxThreads(const Device& device, const CompiledKernel& kernel) {
  const uint32_t bound = kernel.signature->max_threads;
  return bound != 0 ? std::min(bound, device.limits().block_threads)
                    : device.limits().block_threads;
}

Status GetOccupancy(Call& call, int* blocks, const void* function, int threads,
                    size_t shared_size) {
  const Symbol* kernel = nullptr;
  const CompiledKernel* compiled = nullptr;
  DEVSAN_TRY(Inspect(call, function, kernel, compiled));
  if (threads <= 0) return InvalidValue("the block size is not positive");
  const bool fits =
      static_cast<uint32_t>(threads) <= MaxThreads(call.device(), *compiled) &&
      shared_size <= DynamicSharedLimit(call.runtime(), *kernel, call.device(), *compiled);
  return Give(blocks, fits ? compiled->code->Occupancy(threads, shared_size) : 0);
}

// `extra` holds pairs of a key and a value, up to a null key.
Status FindPacked(void* const* extra, std::string_view& packed) {
  constexpr uint64_t kBuffer = 1;
  constexpr uint64_t kBufferSize = 2;
  const char* buffer = nullptr;
  const size_t* size = nullptr;
  for (; extra[0] != nullptr; extra += 2) {
    if (AddressOf(extra[0]) == kBuffer) {
      buffer = static_cast<const char*>(extra[1]);
    } else if (AddressOf(extra[0]) == kBufferSize) {
      size = static_cast<const size_t*>(extra[1]);
    } else {
      return InvalidValue("`extra` holds an unknown key");
    }
  }
  if (buffer != nullptr && size != nullptr) packed = {buffer, *size};
  return {};
}

Dim3 ClusterIn(const cudaLaunchConfig_t& config) {
  for (const cudaLaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    const auto& size = attribute.val.clusterDim;
    if (attribute.id == cudaLaunchAttributeClusterDimension) return {size.x, size.y, size.z};
  }
  return {};
}

Status CountResidentBlocks(Call& call, const void* function, const cudaLaunchConfig_t* config,
                           int& blocks) {
  DEVSAN_TRY(NeedPointer(config));
  const dim3 block = config->blockDim;
  DEVSAN_TRY(GetOccupancy(call, &blocks, function, static_cast<int>(block.x * block.y * block.z),
                          config->dynamicSmemBytes));
  blocks *= static_cast<int>(call.device().limits().multiprocessors);
  return {};
}

}  // namespace

Status FindKernel(const void* function, const Symbol*& kernel) {
  kernel = TheModules().FindKernel(function);
  if (kernel != nullptr) return {};
  return {Code::kInvalidDeviceFunction, "the function is not a kernel of this program"};
}

Status AddLaunch(Operations& operations, Call& call, const std::shared_ptr<Queue>& queue,
                 const cudaKernelNodeParams& launch, size_t shared_size, bool cooperative) {
  KernelLaunch operation{.grid = {launch.gridDim.x, launch.gridDim.y, launch.gridDim.z},
                         .block = {launch.blockDim.x, launch.blockDim.y, launch.blockDim.z},
                         .dynamic_shared_size = shared_size,
                         .cooperative = cooperative};
  DEVSAN_TRY(FindKernel(launch.func, operation.kernel));
  std::optional<std::string_view> packed;
  if (launch.extra != nullptr) {
    if (launch.kernelParams != nullptr) return InvalidValue("the arguments are given twice");
    DEVSAN_TRY(FindPacked(launch.extra, packed.emplace()));
  }
  DEVSAN_TRY(
      PackParameters(call.runtime(), call.site(), queue, launch.kernelParams, operation, packed));
  operations.emplace_back(std::move(operation));
  return {};
}

extern "C" {

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                             size_t shared_size, cudaStream_t stream) {
  return Serve([&](Call& call) {
    return Launch(call, function, grid, block, arguments, shared_size, stream, false);
  });
}

// For our libcuda.so.1.
cudaError_t devsan_launch_v1(const cudaKernelNodeParams* launch, cudaStream_t stream) {
  const auto serve = [&](Call& call) {
    return Launch(call, launch->func, launch->gridDim, launch->blockDim, launch->kernelParams,
                  launch->sharedMemBytes, stream, false, launch->extra);
  };
  return Serve(serve, "cuLaunchKernel");
}

cudaError_t cudaLaunchCooperativeKernel(const void* function, dim3 grid, dim3 block,
                                        void** arguments, size_t shared_size, cudaStream_t stream) {
  return Serve([&](Call& call) {
    return Launch(call, function, grid, block, arguments, shared_size, stream, true);
  });
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* function,
                                void** arguments) {
  return Serve([&](Call& call) {
    DEVSAN_TRY(NeedPointer(config));
    bool cooperative = false;
    std::vector<cudaEvent_t> events;
    // The other attributes are hints, or allow an overlap that we need not take.
    for (const cudaLaunchAttribute& attribute : std::span(config->attrs, config->numAttrs)) {
      const cudaLaunchAttributeValue& value = attribute.val;
      if (attribute.id == cudaLaunchAttributeCooperative) {
        cooperative = value.cooperative != 0;
      } else if (attribute.id == cudaLaunchAttributeProgrammaticEvent) {
        events.push_back(value.programmaticEvent.event);
      } else if (attribute.id == cudaLaunchAttributeLaunchCompletionEvent) {
        events.push_back(value.launchCompletionEvent.event);
      }
    }
    DEVSAN_TRY(Launch(call, function, config->gridDim, config->blockDim, arguments,
                      config->dynamicSmemBytes, config->stream, cooperative, nullptr,
                      ClusterIn(*config)));
    for (cudaEvent_t handle : events) {
      std::shared_ptr<Event> event;
      DEVSAN_TRY(Call::FindEvent(handle, event));
      DEVSAN_TRY(call.Submit(config->stream, {RecordEvent{event}}));
    }
    return Status();
  });
}

// A kernel's handle is the address of its host function.
cudaError_t cudaGetKernel(cudaKernel_t* handle, const void* function) {
  return Serve([&](Call&) {
    const Symbol* kernel = nullptr;
    DEVSAN_TRY(FindKernel(function, kernel));
    return Give(handle, PointerTo(AddressOf(function)));
  });
}

cudaError_t __cudaGetKernel(cudaKernel_t* handle, const void* function) {
  *handle = static_cast<cudaKernel_t>(PointerTo(AddressOf(function)));
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments,
                               size_t shared_size, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_size, stream);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* function) {
  return Serve([&](Call& call) {
    const Symbol* kernel = nullptr;
    const CompiledKernel* compiled = nullptr;
    DEVSAN_TRY(NeedPointer(attributes));
    DEVSAN_TRY(Inspect(call, function, kernel, compiled));
    const Device& device = call.device();
    // PTX has no count of registers. This many leave occupancy to the block size alone.
    constexpr int kRegisters = 32;
    *attributes = {.sharedSizeBytes = compiled->description->static_shared_size,
                   .localSizeBytes = compiled->description->local_size,
                   .maxThreadsPerBlock = static_cast<int>(MaxThreads(device, *compiled)),
                   .numRegs = kRegisters,
                   .ptxVersion = static_cast<int>(compiled->module->architecture),
                   .binaryVersion = static_cast<int>(device.architecture()),
                   .maxDynamicSharedSizeBytes = static_cast<int>(
                       DynamicSharedLimit(call.runtime(), *kernel, device, *compiled)),
                   .preferredShmemCarveout = cudaSharedmemCarveoutDefault};
    for (const abi::Variable& variable : compiled->module->variables) {
      if (variable.space == abi::Space::kConstant) attributes->constSizeBytes += variable.size;
    }
    return Status();
  });
}

cudaError_t cudaFuncSetAttribute(const void* function, cudaFuncAttribute attribute, int value) {
  return Serve([&](Call& call) {
    const Symbol* kernel = nullptr;
    DEVSAN_TRY(FindKernel(function, kernel));
    switch (attribute) {
      case cudaFuncAttributeMaxDynamicSharedMemorySize:
        return SetDynamicSharedLimit(call.runtime(), *kernel, call.device(), value);
      case cudaFuncAttributePreferredSharedMemoryCarveout:
      case cudaFuncAttributeNonPortableClusterSizeAllowed:
      case cudaFuncAttributeClusterSchedulingPolicyPreference:
        return Status();
      case cudaFuncAttributeRequiredClusterWidth:
      case cudaFuncAttributeRequiredClusterHeight:
      case cudaFuncAttributeRequiredClusterDepth:
        if (value > 1) Refuse("a required cluster size cannot be set; give the size at the launch");
        return Status();
      default:
        return InvalidValue("no such attribute can be set");
    }
  });
}

cudaError_t cudaFuncSetCacheConfig(const void* function, cudaFuncCache /*hint*/) {
  return Serve([&](Call&) {
    const Symbol* kernel = nullptr;
    return FindKernel(function, kernel);
  });
}

cudaError_t cudaFuncGetName(const char** name, const void* function) {
  return Serve([&](Call&) {
    const Symbol* kernel = nullptr;
    DEVSAN_TRY(FindKernel(function, kernel));
    return Give(name, kernel->name.c_str());
  });
}

cudaError_t cudaFuncGetParamInfo(const void* function, size_t index, size_t* offset, size_t* size) {
  return Serve([&](Call& call) {
    const Symbol* kernel = nullptr;
    const CompiledKernel* compiled = nullptr;
    DEVSAN_TRY(Inspect(call, function, kernel, compiled));
    const std::vector<abi::Parameter>& parameters = compiled->signature->parameters;
    if (index >= parameters.size()) return InvalidValue("the kernel has no such parameter");
    if (size != nullptr) *size = parameters[index].size;
    return Give(offset, parameters[index].offset);
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function,
                                                          int threads, size_t shared_size) {
  return Serve(
      [&](Call& call) { return GetOccupancy(call, blocks, function, threads, shared_size); });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks,
                                                                   const void* function,
                                                                   int threads, size_t shared_size,
                                                                   unsigned /*flags*/) {
  return Serve(
      [&](Call& call) { return GetOccupancy(call, blocks, function, threads, shared_size); });
}

cudaError_t cudaOccupancyMaxPotentialClusterSize(int* size, const void* function,
                                                 const cudaLaunchConfig_t* config) {
  return Serve([&](Call& call) {
    constexpr int kPortableSize = 8;
    int blocks = 0;
    DEVSAN_TRY(CountResidentBlocks(call, function, config, blocks));
    return Give(size, std::min(blocks, kPortableSize));
  });
}

cudaError_t cudaOccupancyMaxActiveClusters(int* clusters, const void* function,
                                           const cudaLaunchConfig_t* config) {
  return Serve([&](Call& call) {
    const Symbol* kernel = nullptr;
    const CompiledKernel* compiled = nullptr;
    int blocks = 0;
    DEVSAN_TRY(CountResidentBlocks(call, function, config, blocks));
    DEVSAN_TRY(Inspect(call, function, kernel, compiled));
    const uint64_t size = Volume(ClusterOf({.cluster = ClusterIn(*config)}, *compiled));
    return size != 0 ? Give(clusters, blocks / size) : InvalidValue("no cluster size is given");
  });
}

cudaError_t cudaOccupancyAvailableDynamicSMemPerBlock(size_t* shared_size, const void* function,
                                                      int blocks, int threads) {
  return Serve([&](Call& call) {
    size_t fits = 0;
    for (size_t step = size_t{1} << 20; step != 0; step /= 2) {
      int resident = 0;
      DEVSAN_TRY(GetOccupancy(call, &resident, function, threads, fits + step));
      if (resident >= std::max(blocks, 1)) fits += step;
    }
    return Give(shared_size, fits);
  });
}

}  // extern "C"
}  // namespace devsan::api
