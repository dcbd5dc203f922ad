#include "runtime/core/launch_calls.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <string>
#include <utility>

#include "runtime/core/clusters.h"
#include "runtime/core/graph_calls.h"
#include "runtime/core/kernel_calls.h"
#include "runtime/core/launcher.h"
#include "runtime/core/variables.h"
#include "runtime/trace/recorder.h"

namespace devsan {
namespace {

std::string Text(const Dim3& size) {
  return "(" + std::to_string(size[0]) + ", " + std::to_string(size[1]) + ", " +
         std::to_string(size[2]) + ")";
}

Status CheckAxes(const char* name, const Dim3& size, const Dim3& limit) {
  for (int axis = 0; axis < 3; ++axis) {
    if (size[axis] != 0 && size[axis] <= limit[axis]) continue;
    return {Code::kInvalidConfiguration, std::string("the ") + name + " is " + Text(size) +
                                             ", but must be from (1, 1, 1) to " + Text(limit)};
  }
  return {};
}

Status TooManyThreads(Code code, const KernelLaunch& launch, const char* who, uint32_t limit) {
  return {code, "the block has " + std::to_string(Volume(launch.block)) + " threads, but " + who +
                    " at most " + std::to_string(limit)};
}

Status CheckConfiguration(Runtime& runtime, const KernelLaunch& launch, const Device& device,
                          const CompiledKernel& kernel) {
  const DeviceLimits& limits = device.limits();
  const uint64_t threads = Volume(launch.block);
  DEVSAN_TRY(CheckShape(launch, device));
  DEVSAN_TRY(CheckCluster(launch, kernel));
  if (const uint32_t bound = kernel.signature->max_threads; bound != 0 && threads > bound) {
    return TooManyThreads(Code::kInvalidValue, launch, "the kernel's __launch_bounds__ allow",
                          bound);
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
  // A GPU compiles the kernel for its block size here, where no lock is held. If that fails, the
  // launch says why.
  if (!device.IsVirtual() && kernel.code->Occupancy(threads, launch.dynamic_shared_size) == 0)
    return {};
  if (!launch.cooperative) return {};
  const uint64_t resident = uint64_t{limits.multiprocessors} *
                            kernel.code->Occupancy(threads, launch.dynamic_shared_size);
  if (Volume(launch.grid) <= resident) return {};
  return {Code::kCooperativeLaunchTooLarge, "the grid has " + std::to_string(Volume(launch.grid)) +
                                                " blocks, but only " + std::to_string(resident) +
                                                " can run at once"};
}

Status CompileAndStart(Runtime& runtime, const CallSite& call, const std::shared_ptr<Queue>& queue,
                       const KernelLaunch& launch, bool selected,
                       std::shared_ptr<KernelCalls>& parent) {
  Device& device = *queue->device;
  abi::Checks checks = selected ? runtime.options.checks : abi::kCheckMemory;
  const trace::Recorder* recorder = runtime.reports.recorder();
  if (recorder != nullptr && !recorder->WantsAccesses()) checks &= ~abi::kTraceAccesses;
  Result<const CompiledKernel*> kernel = runtime.loader.Compile(*launch.kernel, device, checks);
  if (!kernel) return ReportUnchecked(runtime, call, *launch.kernel, kernel.error());
  DEVSAN_TRY(CheckConfiguration(runtime, launch, device, **kernel));
  if (const Failure obstacle = FindClusterObstacle(launch, **kernel, device)) {
    return ReportUnchecked(runtime, call, *launch.kernel, *obstacle);
  }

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
  return StartLaunch(runtime, call, queue, launch, **kernel, checks, selected, parent);
}

// A launch that failed causes no further findings, so all that it might have written counts as
// written.
Status SkipLaunch(Runtime& runtime, const std::shared_ptr<Queue>& queue, Status why) {
  const Runtime::Lock lock = runtime.Enter();
  Moment moment;
  if (!queue->capture && runtime.Begin(queue, moment).ok()) {
    runtime.last_unseen_writer = moment.tick;
    runtime.shadows.MarkAllWritten(*queue->device, *queue->stream);
    static_cast<void>(runtime.End(*queue));
  }
  return why;
}

// What a kernel that we could not run might write: its module's variables, and what it is given.
void Spoil(Runtime& runtime, const KernelLaunch& launch, const Device& device) {
  const Runtime::Lock lock = runtime.Enter();
  if (const auto loaded = runtime.variables.find({launch.kernel->module, &device});
      loaded != runtime.variables.end()) {
    for (const std::shared_ptr<Allocation>& variable : loaded->second) {
      if (variable && variable->kind == ObjectKind::kDeviceVariable) variable->spoiled = true;
    }
  }
  uint64_t pointer = 0;
  for (size_t at = 0; at + sizeof pointer <= launch.parameters.size(); at += sizeof pointer) {
    std::memcpy(&pointer, &launch.parameters[at], sizeof pointer);
    if (const auto allocation = runtime.allocations.Find(pointer, false))
      allocation->spoiled = true;
  }
}

Status EnqueueAlone(Runtime& runtime, const CallSite& call, const std::shared_ptr<Queue>& queue,
                    const KernelLaunch& launch, std::shared_ptr<KernelCalls>& parent) {
  if (runtime.IsUnloading()) return Status::Reported(Code::kUnloading);
  if (Status health = queue->device->Health(); !health.ok()) {
    runtime.reports.Report(LaunchAfterFault());
    return health;
  }
  const bool selected = runtime.reports.SelectLaunch(launch.kernel->name);
  Status status = CompileAndStart(runtime, call, queue, launch, selected, parent);
  if (status.ok()) return status;
  // One that was filtered, or reported as unchecked, already does not count as checked.
  if (selected && !status.reported) runtime.reports.DiscountLaunch();
  if (status.code == Code::kNoKernelImage) {
    // Its signature was found, so the module can be described.
    static_cast<void>(LoadModule(runtime, *launch.kernel->module, *queue->device));
    Spoil(runtime, launch, *queue->device);
  }
  return SkipLaunch(runtime, queue, status);
}

// Children start once their parent has ended, as a GPU may also have it. Each child's descendants
// come before the next child. Chains of launches can be long, so this does not recurse.
Status EnqueueDescendants(Runtime& runtime, CallSite call, std::shared_ptr<Queue> queue,
                          std::shared_ptr<KernelCalls> parent) {
  Device& device = *queue->device;
  Lanes lanes(runtime, queue);
  std::vector<ChildStep> stack;
  while (true) {
    if (parent) {
      Runtime::Lock lock = runtime.Enter();
      const Status drained = runtime.Drain(lock, *queue);
      lock.unlock();
      // The program hears of a kernel's fault from its next call.
      if (!drained.ok()) return device.Health().ok() ? drained : Status();
      std::vector<ChildStep> steps;
      DEVSAN_TRY(std::exchange(parent, nullptr)->TakeWork(queue, lanes, steps));
      std::move(steps.rbegin(), steps.rend(), std::back_inserter(stack));
    }
    if (stack.empty()) return {};
    const ChildStep step = std::move(stack.back());
    stack.pop_back();
    queue = step.queue;
    call.function = step.function;
    const auto* launch = std::get_if<KernelLaunch>(&step.operation);
    const Status status = launch != nullptr
                              ? EnqueueAlone(runtime, call, queue, *launch, parent)
                              : Submit(runtime, call, queue, {step.operation}, Pace::kGraph);
    if (!status.ok() && step.report_failure) step.report_failure(status);
  }
}

}  // namespace

Status CheckShape(const KernelLaunch& launch, const Device& device) {
  const DeviceLimits& limits = device.limits();
  DEVSAN_TRY(CheckAxes("grid", launch.grid, limits.grid));
  DEVSAN_TRY(CheckAxes("block", launch.block, limits.block));
  if (Volume(launch.block) <= limits.block_threads) return {};
  return TooManyThreads(Code::kInvalidConfiguration, launch, "the device allows",
                        limits.block_threads);
}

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
  std::shared_ptr<KernelCalls> parent;
  DEVSAN_TRY(EnqueueAlone(runtime, call, queue, launch, parent));
  return parent ? EnqueueDescendants(runtime, call, queue, std::move(parent)) : Status();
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
