#include "runtime/calls/kernels.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "runtime/calls/operations/kernel_limits.h"
#include "runtime/calls/operations/launches.h"
#include "runtime/calls/session.h"

namespace devsan::calls {
namespace {

// Gives the kernel's limits to `use`, which returns a Status.
Status WithLimits(Call& call, const void* function, const auto& use) {
  const Symbol* kernel = nullptr;
  const CompiledKernel* compiled = nullptr;
  DEVSAN_TRY(FindKernel(function, kernel));
  DEVSAN_TRY(InspectKernel(call.runtime(), *kernel, call.device(), compiled));
  KernelLimits limits(call.runtime(), *kernel, call.device(), *compiled);
  return use(limits);
}

// On the whole device.
Status CountResidentBlocks(Call& call, const KernelLimits& limits, const Dim3& block,
                           size_t shared_size, uint64_t& blocks) {
  const abi::RequiredShape required = limits.Required();
  const uint64_t threads = Volume(required.grid_counts_clusters ? required.block : block);
  if (threads == 0) return InvalidValue("the block size is not positive");
  blocks = uint64_t{call.device().limits().multiprocessors} *
           limits.Occupancy(std::min<uint64_t>(threads, UINT32_MAX), shared_size);
  return {};
}

}  // namespace

Status FindKernel(const void* function, const Symbol*& kernel) {
  kernel = TheModules().FindKernel(function);
  if (kernel != nullptr) return {};
  return {Code::kInvalidDeviceFunction, "the function is not a kernel of this program"};
}

Status GetKernelHandle(Call& /*call*/, const void** handle, const void* function) {
  const Symbol* kernel = nullptr;
  DEVSAN_TRY(FindKernel(function, kernel));
  return Give(handle, function);
}

Status GetFunctionHandle(Call& /*call*/, const void** handle, const void* function) {
  const Symbol* kernel = nullptr;
  DEVSAN_TRY(FindKernel(function, kernel));
  return Give(handle, kernel);
}

Status GetKernelName(Call& /*call*/, const char** name, const void* function) {
  const Symbol* kernel = nullptr;
  DEVSAN_TRY(FindKernel(function, kernel));
  return Give(name, kernel->name.c_str());
}

Status GetKernelFacts(Call& call, const void* function, KernelFacts& facts) {
  return WithLimits(call, function, [&](const KernelLimits& limits) {
    const CompiledKernel& compiled = limits.compiled();
    const abi::RequiredShape required = limits.Required();
    facts.max_threads = limits.MaxThreads();
    facts.shared_size = compiled.description->static_shared_size;
    facts.local_size = compiled.description->local_size;
    if (const uint32_t registers = limits.Registers()) facts.registers = registers;
    facts.code_architecture = compiled.module->architecture;
    facts.device_architecture = call.device().architecture();
    facts.max_dynamic_shared_size = limits.MaxDynamicSharedSize();
    facts.needs_cluster = required.needs_cluster;
    facts.required_cluster = required.cluster;
    facts.allows_large_clusters = limits.settings().allows_large_clusters;
    for (const abi::Variable& variable : compiled.module->variables) {
      if (variable.space == abi::Space::kConstant) facts.constant_size += variable.size;
    }
    return Status();
  });
}

Status GetParameter(Call& call, const void* function, size_t index, size_t* offset, size_t* size) {
  return WithLimits(call, function, [&](const KernelLimits& limits) {
    const std::vector<abi::Parameter>& parameters = limits.compiled().signature->parameters;
    // That is how a program counts them.
    if (index >= parameters.size()) return Status{.code = Code::kInvalidValue, .expected = true};
    if (size != nullptr) *size = parameters[index].size;
    return Give(offset, parameters[index].offset);
  });
}

Status SetKernelAttribute(Call& call, const void* function, int attribute, int value) {
  enum : uint8_t {
    kMaxDynamicShared = 8,
    kCarveout,
    kClusterWidth = 11,
    kClusterHeight,
    kClusterDepth,
    kLargeClusters,
    kClusterScheduling,
    kSharedMemoryMode = 17
  };
  const Symbol* kernel = nullptr;
  DEVSAN_TRY(FindKernel(function, kernel));
  switch (attribute) {
    case kMaxDynamicShared:
      return WithLimits(call, function, [&](KernelLimits& limits) {
        return limits.SetMaxDynamicSharedSize(value);
      });
    case kCarveout:
    case kClusterScheduling:
      return {};
    case kLargeClusters:
      return WithLimits(call, function, [&](KernelLimits& limits) {
        limits.AllowLargeClusters(value != 0);
        return Status();
      });
    case kClusterWidth:
    case kClusterHeight:
    case kClusterDepth:
      return WithLimits(call, function, [&](KernelLimits& limits) {
        return limits.RequireCluster(attribute - kClusterWidth, value);
      });
    case kSharedMemoryMode:  // Of a later CUDA. Programs try it, and fall back if it fails.
      return {.code = Code::kInvalidValue, .expected = true};
    default:
      return InvalidValue("no such attribute can be set");
  }
}

Status SetKernelAttributeOn(Call& call, const void* function, int attribute, int value,
                            int ordinal) {
  DEVSAN_TRY(call.ActOn(ordinal));
  return SetKernelAttribute(call, function, attribute, value);
}

Status CheckKernel(Call& /*call*/, const void* function) {
  const Symbol* kernel = nullptr;
  return FindKernel(function, kernel);
}

Status GetOccupancy(Call& call, int* blocks, const void* function, int threads,
                    size_t shared_size) {
  return WithLimits(call, function, [&](const KernelLimits& limits) {
    if (threads <= 0) return InvalidValue("the block size is not positive");
    return Give(blocks, limits.Occupancy(threads, shared_size));
  });
}

Status ChooseBlockSize(Call& call, int* grid, int* threads, const void* function,
                       size_t (*shared_size_of)(int), size_t shared_size, int most_threads) {
  const Device& device = call.device();
  const int warp = device.backend().Attribute(kWarpThreads).value_or(1);
  const auto limit = static_cast<int>(device.limits().block_threads);
  DEVSAN_TRY(Give(grid, 0));
  DEVSAN_TRY(Give(threads, 0));
  for (int size = most_threads > 0 ? std::min(most_threads, limit) : limit; size > 0;
       size = (size - 1) / warp * warp) {
    int blocks = 0;
    DEVSAN_TRY(GetOccupancy(call, &blocks, function, size,
                            shared_size_of != nullptr ? shared_size_of(size) : shared_size));
    blocks *= static_cast<int>(device.limits().multiprocessors);
    if (blocks * size <= *grid * *threads) continue;
    *grid = blocks;
    *threads = size;
  }
  return {};
}

Status GetAvailableSharedSize(Call& call, size_t* shared_size, const void* function, int blocks,
                              int threads) {
  size_t fits = 0;
  for (size_t step = size_t{1} << 20; step != 0; step /= 2) {
    int resident = 0;
    DEVSAN_TRY(GetOccupancy(call, &resident, function, threads, fits + step));
    if (resident >= std::max(blocks, 1)) fits += step;
  }
  return Give(shared_size, fits);
}

Status FindLargestCluster(Call& call, int* size, const void* function, const Dim3& block,
                          size_t shared_size) {
  return WithLimits(call, function, [&](const KernelLimits& limits) {
    uint64_t blocks = 0;
    DEVSAN_TRY(CountResidentBlocks(call, limits, block, shared_size, blocks));
    const uint64_t required = Volume(limits.Required().cluster);
    return Give(size,
                required != 0 ? required : std::min<uint64_t>(blocks, limits.MaxClusterBlocks()));
  });
}

Status GetClusterOccupancy(Call& call, int* clusters, const void* function, const Dim3& block,
                           size_t shared_size, const Dim3& cluster) {
  return WithLimits(call, function, [&](const KernelLimits& limits) {
    uint64_t blocks = 0;
    DEVSAN_TRY(CountResidentBlocks(call, limits, block, shared_size, blocks));
    const uint64_t size = Volume(cluster != Dim3() ? cluster : limits.Required().cluster);
    if (size == 0) return InvalidValue("no cluster size is given");
    return Give(clusters, size <= limits.MaxClusterBlocks() ? blocks / size : 0);
  });
}

}  // namespace devsan::calls
