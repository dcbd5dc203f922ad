// Launching kernels. Each takes the runtime's lock.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "runtime/core/operation.h"
#include "runtime/core/runtime.h"

namespace devsan {

// Copies the values that `arguments` points to into `launch.parameters`, or else `packed`.
Status PackParameters(Runtime& runtime, const CallSite& call, const std::shared_ptr<Queue>& queue,
                      const void* const* arguments, KernelLaunch& launch,
                      std::optional<std::string_view> packed = std::nullopt);

// The limits that hold for every kernel.
Status CheckShape(const KernelLaunch& launch, const Device& device);

// If the kernel can launch others, this waits for it, and enqueues those in turn.
Status Enqueue(Runtime& runtime, const CallSite& call, const std::shared_ptr<Queue>& queue,
               const KernelLaunch& launch);

// For questions about a kernel: compiles it as a launch would.
Status InspectKernel(Runtime& runtime, const Symbol& kernel, Device& device,
                     const CompiledKernel*& compiled);
uint32_t DynamicSharedLimit(Runtime& runtime, const Symbol& kernel, const Device& device,
                            const CompiledKernel& compiled);
Status SetDynamicSharedLimit(Runtime& runtime, const Symbol& kernel, Device& device, int64_t size);

}  // namespace devsan
