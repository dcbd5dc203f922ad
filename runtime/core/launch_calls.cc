#include "runtime/core/launch_calls.h"

#include <algorithm>
#include <cstring>
#include <string>

#include "runtime/core/launcher.h"
#include "runtime/trace/recorder.h"

namespace devsan {
namespace {

std::string Text(const Dim3& size) {
  return "(" + std::to_string(size[0]) + ", " + std::to_string(size[1]) + ", " +
         std::to_string(size[2]) + ")";
}

uint64_t Volume(const Dim3& size) { return uint64_t{size[0]} * size[1] * size[2]; }

Status CheckShape(const char* name, const Dim3& size, const Dim3& limit) {
  for (int axis = 0; axis < 3; ++axis) {
    if (size[axis] != 0 && size[axis] <= limit[axis]) continue;
    return {Code::kInvalidConfiguration, std::string("the ") + name + " is " + Text(size) +
                                             ", but must be from (1, 1, 1) to " + Text(limit)};
  }
  return {};
}

Status CheckConfiguration(Runtime& runtime, const KernelLaunch& launch, const Device& device,
                          const CompiledKernel& kernel) {
  const DeviceLimits& limits = device.limits();
  DEVSAN_TRY(CheckShape("grid", launch.grid, limits.grid));
  DEVSAN_TRY(CheckShape("block", launch.block, limits.block));
  const uint64_t threads = Volume(launch.block);
  const auto too_many = [&](Code code, const char* who, uint32_t limit) {
    return Status{code, "the block has " + std::to_string(threads) + " threads, but " + who +
                            " at most " + std::to_string(limit)};
  };
  if (threads > limits.block_threads) {
    return too_many(Code::kInvalidConfiguration, "the device allows", limits.block_threads);
  }
  if (const uint32_t bound = kernel.signature->max_threads; bound != 0 && threads > bound) {
    return too_many(Code::kInvalidValue, "the kernel's __launch_bounds__ allow", bound);
  }
  if (launch.dynamic_shared_size != 0) {
    const uint32_t limit = DynamicSharedLimit(runtime, *launch.kernel, device, kernel);
    if (launch.dynamic_shared_size > limit) {
      return {Code::kInvalidValue, "the launch asks for " +
                                       std::to_string(launch.dynamic_shared_size) +
                                       " bytes of dynamic shared memory, but the kernel may have " +
                                       std::to_string(limit) + " unless its limit is raised"};
    }
  }
  if (!launch.cooperative) return {};
  const uint64_t resident = uint64_t{limits.multiprocessors} *
                            kernel.code->Occupancy(threads, launch.dynamic_shared_size);
  if (Volume(launch.grid) <= resident) return {};
  return {Code::kCooperativeLaunchTooLarge, "the grid has " + std::to_string(Volume(launch.grid)) +
                                                " blocks, but only " + std::to_string(resident) +
                                                " can run at once"};
}

Status CompileAndStart(Runtime& runtime, const CallSite& call, const std::shared_ptr<Queue>& queue,
                       const KernelLaunch& launch) {
  Device& device = *queue->device;
  const bool selected = runtime.reports.SelectLaunch(launch.kernel->name);
  abi::Checks checks = selected ? runtime.options.checks : abi::kCheckMemory;
  const trace::Recorder* recorder = runtime.reports.recorder();
  if (recorder != nullptr && !recorder->WantsAccesses()) checks &= ~abi::kTraceAccesses;
  Result<const CompiledKernel*> kernel = runtime.loader.Compile(*launch.kernel, device, checks);
  if (!kernel) return ReportUnchecked(runtime, call, *launch.kernel, kernel.error());
  DEVSAN_TRY(CheckConfiguration(runtime, launch, device, **kernel));

  if ((checks & abi::kCheckRaces) != 0 &&
      !ChooseStampLayout(*(*kernel)->description, launch.grid, launch.block)) {
    static_cast<void>(
        ReportUnchecked(runtime, call, *launch.kernel,
                        {ErrorKind::kInvalidValue,
                         "the grid " + Text(launch.grid) +
                             " is too large to be checked for races; use a smaller input"}));
    checks &= ~(abi::kCheckRaces | abi::kExactRaces);
    kernel = runtime.loader.Compile(*launch.kernel, device, checks);
    if (!kernel) return ReportUnchecked(runtime, call, *launch.kernel, kernel.error());
  }
  return StartLaunch(runtime, call, queue, launch, **kernel, checks, selected);
}

// A launch that failed causes no further findings, so all that it might have written counts as
// written.
Status SkipLaunch(Runtime& runtime, const std::shared_ptr<Queue>& queue, Status why) {
  const Runtime::Lock lock = runtime.Enter();
  Moment moment;
  if (!queue->capture && runtime.Begin(queue, moment).ok()) {
    runtime.shadows.MarkAllWritten(*queue->device, *queue->stream);
    static_cast<void>(runtime.End(*queue));
  }
  return why;
}

}  // namespace

Status PackParameters(Runtime& runtime, const CallSite& call, const std::shared_ptr<Queue>& queue,
                      const void* const* arguments, KernelLaunch& launch,
                      std::optional<std::string_view> packed) {
  if (runtime.IsUnloading()) return Status::Reported(Code::kUnloading);
  Result<const abi::KernelSignature*> found =
      runtime.loader.Signature(*launch.kernel, *queue->device);
  if (!found) {
    runtime.reports.SelectLaunch(launch.kernel->name);
    return SkipLaunch(runtime, queue,
                      ReportUnchecked(runtime, call, *launch.kernel, found.error()));
  }
  const abi::KernelSignature& signature = **found;
  if (packed) {
    launch.parameters = packed->substr(0, signature.parameter_size);
    if (packed->size() >= signature.parameter_size) return {};
    return {Code::kInvalidValue, "the kernel takes " + std::to_string(signature.parameter_size) +
                                     " bytes of arguments, but was given " +
                                     std::to_string(packed->size())};
  }
  if (arguments == nullptr && !signature.parameters.empty()) {
    return {Code::kInvalidValue, "the kernel has parameters, but no arguments were given"};
  }
  launch.parameters.assign(signature.parameter_size, 0);
  for (const abi::Parameter& parameter : signature.parameters) {
    std::memcpy(&launch.parameters[parameter.offset], *arguments++, parameter.size);
  }
  return {};
}

Status Enqueue(Runtime& runtime, const CallSite& call, const std::shared_ptr<Queue>& queue,
               const KernelLaunch& launch) {
  if (runtime.IsUnloading()) return Status::Reported(Code::kUnloading);
  DEVSAN_TRY(queue->device->Health());
  const Status status = CompileAndStart(runtime, call, queue, launch);
  return status.ok() ? status : SkipLaunch(runtime, queue, status);
}

Status InspectKernel(Runtime& runtime, const Symbol& kernel, Device& device,
                     const CompiledKernel*& compiled) {
  if (runtime.IsUnloading()) return Status::Reported(Code::kUnloading);
  Result<const CompiledKernel*> result =
      runtime.loader.Compile(kernel, device, runtime.options.checks);
  if (result) {
    compiled = *result;
    return {};
  }
  const bool unsupported = result.error().kind == ErrorKind::kUnsupported;
  runtime.reports.Report(
      Notice{.kind = unsupported ? NoticeKind::kUnsupportedCall : NoticeKind::kToolFailure,
             .text = result.error().message,
             .kernel = kernel.name,
             .host_stack = CaptureHostStack()});
  return Status::Reported(Code::kNoKernelImage);
}

uint32_t DynamicSharedLimit(Runtime& runtime, const Symbol& kernel, const Device& device,
                            const CompiledKernel& compiled) {
  const Runtime::Lock lock = runtime.Enter();
  const auto chosen = runtime.dynamic_shared_limits.find({&kernel, &device});
  if (chosen != runtime.dynamic_shared_limits.end()) return chosen->second;
  const uint32_t total = device.limits().shared_size;
  return total - std::min(total, compiled.description->static_shared_size);
}

Status SetDynamicSharedLimit(Runtime& runtime, const Symbol& kernel, Device& device, int64_t size) {
  const CompiledKernel* compiled = nullptr;
  DEVSAN_TRY(InspectKernel(runtime, kernel, device, compiled));
  const int64_t most =
      int64_t{device.limits().opt_in_shared_size} - compiled->description->static_shared_size;
  if (size < 0 || size > most) {
    return {Code::kInvalidValue, "the kernel can have at most " + std::to_string(most) +
                                     " bytes of dynamic shared memory"};
  }
  const Runtime::Lock lock = runtime.Enter();
  runtime.dynamic_shared_limits[{&kernel, &device}] = size;
  return {};
}

}  // namespace devsan
